// The technician's screen: one board at a time from the queue, until it is confirmed or skipped.

import { byId } from "../shared/dom.js";
import { beganAt, isTooSoon } from "../shared/on-screen.js";
import { askName } from "../common/name-dialog.js";
import { ARROWS } from "../common/picture-keys.js";
import { takeScans } from "../common/scanner.js";
import { compare } from "./comparison.js";
import { followWithGolden, isGoldenShown, markOnGolden, toggleGolden } from "./golden.js";
import { calledByReference, mayTeach } from "./good-boards.js";
import { bindKeys } from "./keys.js";
import { board, editor, isEdited, sayPresent, shownAt, viewer } from "./open-board.js";
import { classesOf, showBoxes } from "./panel.js";
import { canGoBack, jumpTo, nextInQueue, openFromQueue, returnTo, skip } from "./queue.js";
import { keepMine, save, saves, showSaved, takeTheirs, undoSave } from "./saving.js";

const POLL_MILLISECONDS = 3000;
const WITHOUT_A_BOARD = ["help", "back", "undo", "undoSave"];

let jobs = Promise.resolve();
let unfinished = 0;
let zoomedOn = null; // the board on which a box has been zoomed to

/** Run a job that may change the board, after those before it. Keys are ignored meanwhile. */
function inTurn(job) {
  unfinished += 1;
  document.body.setAttribute("aria-busy", "true");
  const done = jobs.then(job).finally(() => {
    if (!--unfinished) document.body.removeAttribute("aria-busy");
    showState();
  });
  jobs = done.catch(() => {});
  return done.then(); // a promise that nobody has caught, so that its failure is shown
}

function clearCalls() {
  editor.change(() => {
    editor.boxes = editor.boxes
      .filter((box) => box.called)
      .map((box) => ({ ...box, cleared: true }));
  });
}

function choose(index) {
  if (!editor.boxes.length) return;
  editor.select((index + editor.boxes.length) % editor.boxes.length);
  viewer.lookAt(editor.box.xyxy);
  zoomedOn = board;
}

function setClass(label) {
  if (!label) return;
  editor.label = label;
  if (editor.box && !editor.drawing)
    editor.change(() => Object.assign(editor.box, { label, cleared: false }));
  else editor.select(-1);
}

const actions = {
  save: () => inTurn(() => save()),
  good() {
    clearCalls();
    actions.save();
  },
  teach() {
    if (!mayTeach()) return;
    clearCalls();
    inTurn(() => save({ teach: true }));
  },
  keepMine: () => inTurn(keepMine),
  takeTheirs: () => inTurn(takeTheirs),
  skip: () => inTurn(skip),
  back: () => canGoBack() && inTurn(() => returnTo()),
  undo: (event) => (editor.edited ? editor.undo() : perform("undoSave", event)),
  undoSave: () => saves.last && inTurn(undoSave),
  falseCall() {
    if (editor.box?.called) editor.change(() => (editor.box.cleared = !editor.box.cleared));
    else editor.removeSelected();
  },
  async name() {
    const boxes = editor.box ? [{ board: board.id, xyxy: editor.box.xyxy }] : [];
    setClass(await askName(editor.box ? "Name this fault" : "Name the next box", { boxes }));
  },
  pickClass: ({ target }) => setClass(target.closest("button").value),
  classByKey: ({ key }) =>
    setClass(classesOf(board, editor).find((one) => one.key === key.toUpperCase())?.name),
  nextClass() {
    const names = classesOf(board, editor).map(({ name }) => name);
    setClass(names[(names.indexOf(editor.box?.label ?? editor.label) + 1) % names.length]);
  },
  pickBox: ({ target }) => choose(Number(target.closest("button").value)),
  next: () => choose(editor.selected + (zoomedOn === board || !editor.box ? 1 : 0)),
  previous: () => choose(Math.max(editor.selected, 0) - 1),
  draw: () => editor.setDrawing(!editor.drawing),
  add: () => editor.addAt(viewer.centre),
  arrow({ key, shiftKey }) {
    const by = (step) => ARROWS[key].map((direction) => direction * step);
    const step = Math.max(1, Math.round(3 / viewer.zoom));
    if (!editor.box) viewer.panBy(...by(60));
    else if (shiftKey) editor.resizeSelected(...by(step));
    else editor.moveSelected(...by(step));
  },
  deselect() {
    editor.setDrawing(false);
    editor.select(-1);
  },
  zoomIn: () => viewer.zoomBy(1.5),
  zoomOut: () => viewer.zoomBy(1 / 1.5),
  fit: () => viewer.fit(),
  golden() {
    toggleGolden(board);
    showState();
  },
  help: () => byId("help").showModal(),
};

/** Do an action, unless its key or click was meant for something that has left the screen. */
function perform(action, event) {
  const button = document.querySelector(`[data-action="${action}"]`);
  if (unfinished || beganAt(event) < shownAt || isTooSoon(event, button)) return;
  if (board || WITHOUT_A_BOARD.includes(action)) actions[action](event);
}

function showState() {
  showBoxes(board, editor);
  compare(board, editor.box);
  markOnGolden(editor.boxes);
  const useless = {
    undo: !(editor.edited || saves.last),
    falseCall: !editor.box,
    back: !canGoBack(),
    golden: !board?.golden,
    teach: !mayTeach(),
  };
  document.querySelector('[data-action="teach"]').hidden = !calledByReference();
  const pressed = { draw: editor.drawing, golden: isGoldenShown() };
  for (const button of document.querySelectorAll("[data-action]")) {
    const { action } = button.dataset;
    button.disabled = useless[action] || !(board || WITHOUT_A_BOARD.includes(action));
    if (action in pressed) button.setAttribute("aria-pressed", pressed[action]);
  }
}

async function poll() {
  if (board) return sayPresent();
  const next = await nextInQueue();
  if (board || unfinished) return;
  await (next.id ? inTurn(() => openFromQueue(next)) : openFromQueue(next));
}

editor.addEventListener("change", showState);
followWithGolden(viewer);
bindKeys(perform, () => editor.checkpoint());
takeScans((id) =>
  inTurn(() => {
    for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
    return jumpTo(id);
  }),
);
addEventListener("beforeunload", (event) => isEdited() && event.preventDefault());
setInterval(poll, POLL_MILLISECONDS);

const asked = Object.fromEntries(new URLSearchParams(location.search));
showSaved();
showState();
inTurn(async () => {
  if (!Number(asked.board)) return openFromQueue(await nextInQueue());
  await jumpTo(Number(asked.board));
  if (editor.boxes[asked.box]) choose(Number(asked.box));
});
