// The technician's screen: one board at a time from the queue, until it is confirmed or skipped.

import { get, post, put } from "../shared/api.js";
import { byId, fill, svg } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import { boardName, imageAddress, loadImage, outline, productRoute } from "../common/board-parts.js";
import { BoxEditor } from "../common/editor.js";
import { askName } from "../common/name-dialog.js";
import { ARROWS } from "../common/picture-keys.js";
import { takeScans } from "../common/scanner.js";
import { Viewer } from "../common/viewer.js";
import { compare } from "./comparison.js";
import { bindKeys } from "./keys.js";
import { showBoard, showBoxes, showWaiting } from "./panel.js";

const MAX_DOUBTS = 3;
const UNNAMED = ["large_fault", "unknown"];

const viewer = new Viewer(byId("view"));
const editor = new BoxEditor(viewer);
const tab = (sessionStorage.tab ??= Math.random().toString(36).slice(2));
const skipped = new Set();
const visited = [];
const saves = [];
const drafts = new Map(); // the unsaved boxes of boards that a scan or an undo has left
let board = null;
let classes = [];
let busy = false;
let wantGolden = true;
let lookedAtBox = false;

const author = () => byId("author")?.value ?? "";

/** Keys are ignored meanwhile, so that none lands on a board that is not yet on screen. */
async function exclusively(job) {
  if (busy) return;
  busy = true;
  document.body.setAttribute("aria-busy", "true");
  try {
    await job();
  } finally {
    busy = false;
    document.body.removeAttribute("aria-busy");
  }
}

async function openNext() {
  const { waiting, boards } = await get("/api/queue", {
    tab,
    limit: Math.min(500, skipped.size + 3),
  });
  showWaiting(waiting);
  const [next, afterThat] = boards.filter(({ id }) => !skipped.has(id));
  if (next) await open(next.id);
  else
    show(
      null,
      waiting
        ? "The boards that wait are skipped, or open elsewhere."
        : "Nothing is waiting. New boards will appear here.",
    );
  if (afterThat) loadImage(imageAddress(afterThat));
}

async function open(id) {
  const found = await get(`/api/boards/${id}`);
  if (found.has_image && (await loadImage(imageAddress(found)))) return show(found);
  skipped.add(id);
  show(null, `${boardName(found)} has no stored image, so it cannot be labelled.`);
}

function show(next, message = "") {
  if (board && editor.edited && !board.isSaved) drafts.set(board.id, editor.boxes);
  board = next;
  lookedAtBox = false;
  byId("nothing").textContent = message;
  byId("nothing").hidden = !message;
  byId("conflict").hidden = byId("company").hidden = true;
  history.replaceState(null, "", board ? `?board=${board.id}` : "/label");
  showBoard(board);
  showGolden();
  viewer.show(board && imageAddress(board), board?.width ?? 1, board?.height ?? 1);
  const boxes = board ? startingBoxes(board) : [];
  if (board)
    classes = [...new Set([...board.classes, ...UNNAMED, ...boxes.map((box) => box.label)])];
  editor.label ||= classes[0] ?? "";
  editor.newSide = 32 / (board?.scale ?? 1);
  editor.load(boxes);
  const draft = drafts.get(board?.id);
  if (drafts.delete(board?.id)) editor.change(() => (editor.boxes = draft));
  if (board) sayPresent();
}

function startingBoxes({ labels: [label], defects, near_misses: nearMisses, renamed }) {
  const nameOf = ({ label }) => (Object.hasOwn(renamed, label) ? renamed[label] : label);
  const marked = (boxes, more) => boxes.map((box) => ({ ...box, label: nameOf(box), ...more }));
  const cleared = (boxes, more) => marked(boxes, { cleared: true, ...more });
  if (label) {
    const boxes = label.boxes.map((box) => ({ ...box, called: box.confidence < 1 }));
    return [...boxes, ...cleared(label.false_calls, { called: true })];
  }
  const doubts = [...nearMisses].sort((a, b) => b.confidence - a.confidence).slice(0, MAX_DOUBTS);
  const calls = marked(defects, { called: true });
  return [...calls, ...cleared(doubts, { called: true, doubt: true })];
}

function showGolden() {
  byId("golden-well").hidden = !(board?.golden && wantGolden);
  if (!board?.golden) return;
  const [[a, c, e], [b, d, f]] = board.to_frame ?? [
    [1, 0, 0],
    [0, 1, 0],
  ];
  const href = `/api/boards/${board.id}/golden?v=${board.golden}`;
  const transform = `matrix(${a} ${b} ${c} ${d} ${e} ${f})`;
  fill(byId("golden"), svg("image", { href, transform }), svg("g", { class: "mark cleared" }));
}

async function sayPresent() {
  const { id } = board;
  const { also_open_by: other } = await put(`/api/boards/${id}/viewer`, { tab, author: author() });
  if (board?.id !== id) return;
  byId("company").textContent = `${other} has this board open too.`;
  byId("company").hidden = !other;
}

/** The calls that came from comparing with good boards, whatever the classifier has named them. */
const unlikeGoodBoards = () =>
  board.defects.filter(({ label }, index) => UNNAMED.includes(board.found_as?.[index] ?? label));

/** Whether the reference called this board, so that adding it to the good boards would help. */
const calledByReference = () => Boolean(board?.reference) && unlikeGoodBoards().length > 0;

/** A box that somebody drew or named says that the board is defective, and is not swept away. */
const mayTeach = () =>
  calledByReference() &&
  editor.boxes.every((box) => box.cleared || (box.called && isAsTheReferenceCalled(box)));

const isAsTheReferenceCalled = ({ label, xyxy }) =>
  UNNAMED.includes(label) ||
  unlikeGoodBoards().some((call) => call.label === label && `${call.xyxy}` === `${xyxy}`);

async function addToGoodBoards() {
  try {
    await post(`${productRoute(board.recipe)}/good-boards?board=${board.id}`);
    return ", and added it to the good boards";
  } catch (error) {
    toast(`Saved as good, but not added to the good boards. ${error.message}`, true);
    return "";
  }
}

function showSaved(text = saves.at(-1)?.text ?? "") {
  byId("saved-text").textContent = byId("saved-text").title = text;
  byId("undo-save").hidden = !saves.length;
}

async function undoSave() {
  const { id, revision, name } = saves.pop();
  try {
    await post("/api/labels/undo", { labels: [{ board: id, revision }], author: author() });
  } catch (error) {
    if (!error.status) saves.push({ id, revision, name, text: byId("saved-text").textContent });
    showSaved();
    return toast(`Not undone: ${error.message}`, true);
  }
  if (visited.at(-1) === id) visited.pop();
  await open(id);
  showSaved(`Undone. ${name} is as it was.`);
  showWaiting((await get("/api/status")).waiting);
}

function clearCalls() {
  editor.change(() => {
    editor.boxes = editor.boxes
      .filter((box) => box.called)
      .map((box) => ({ ...box, cleared: true }));
  });
}

async function save(baseRevision = board.revision, teach = false) {
  const plain = ({ label, xyxy }) => ({ label, xyxy });
  const boxes = editor.boxes.filter((box) => !box.cleared).map(plain);
  let label;
  try {
    label = await put(`/api/boards/${board.id}/label`, {
      base_revision: baseRevision,
      boxes,
      false_calls: editor.boxes.filter((box) => box.cleared && !box.doubt).map(plain),
      author: author(),
      note: byId("note").value,
      new_names: true,
    });
  } catch (error) {
    if (error.status === 409) return showConflict(teach);
    return toast(`Not saved. ${error.message}`, true);
  }
  const [name, found] = [boardName(board), label.boxes.map((box) => words(box.label)).join(", ")];
  const added = teach && !found ? await addToGoodBoards() : "";
  const text = `Saved ${name} as ${found ? `defective: ${found}` : "good"}${added}.`;
  saves.push({ id: board.id, revision: label.revision, name, text });
  board.isSaved = true;
  showSaved();
  await moveOn();
}

async function moveOn() {
  visited.push(board.id);
  try {
    await openNext();
  } catch (error) {
    show(null, error.message);
  }
}

async function showConflict(teach) {
  const {
    revision,
    labels: [theirs],
  } = await get(`/api/boards/${board.id}`);
  const found = theirs.boxes.length ? `defects: ${theirs.boxes.length}` : "good";
  byId("conflict-text").textContent =
    `Not saved: ${theirs.author} has just labelled this board (${found}).`;
  byId("conflict").hidden = false;
  byId("take-theirs").onclick = () => exclusively(() => open(board.id));
  byId("keep-mine").onclick = () => exclusively(() => save(revision, teach));
}

function choose(index) {
  if (!editor.boxes.length) return;
  editor.select((index + editor.boxes.length) % editor.boxes.length);
  viewer.lookAt(editor.box.xyxy);
  lookedAtBox = true;
}

function setClass(label) {
  if (!label) return;
  editor.label = label;
  if (editor.box && !editor.drawing)
    editor.change(() => Object.assign(editor.box, { label, cleared: false }));
  else editor.select(-1);
}

const actions = {
  save: () => exclusively(save),
  good() {
    clearCalls();
    exclusively(save);
  },
  teach() {
    if (!mayTeach()) return;
    clearCalls();
    exclusively(() => save(board.revision, true));
  },
  falseCall() {
    if (editor.box?.called) editor.change(() => (editor.box.cleared = !editor.box.cleared));
    else editor.removeSelected();
  },
  skip: () =>
    exclusively(async () => {
      await post(`/api/boards/${board.id}/skip`);
      skipped.add(board.id);
      await moveOn();
    }),
  back: () => visited.length && exclusively(() => open(visited.pop())),
  async name() {
    const name = editor.box
      ? await askName("Name this fault", [{ board: board.id, xyxy: editor.box.xyxy }])
      : await askName("Name the next box");
    if (name && !classes.includes(name)) classes.push(name);
    setClass(name);
  },
  classByKey: ({ key }) => setClass(classes[key - 1]),
  nextClass: () =>
    setClass(classes[(classes.indexOf(editor.box?.label ?? editor.label) + 1) % classes.length]),
  next: () => choose(editor.selected + (lookedAtBox || !editor.box ? 1 : 0)),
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
  undo: () => (editor.edited ? editor.undo() : actions.undoSave()),
  undoSave: () => saves.length && exclusively(undoSave),
  zoomIn: () => viewer.zoomBy(1.5),
  zoomOut: () => viewer.zoomBy(1 / 1.5),
  fit: () => viewer.fit(),
  golden() {
    wantGolden = !wantGolden;
    showGolden();
    showState();
  },
  help: () => byId("help").showModal(),
};
const WITHOUT_A_BOARD = ["help", "back", "undo", "undoSave"];

function showState() {
  showBoxes(board, editor, classes, { choose, setClass });
  compare(board, editor.box);
  const useless = {
    undo: !(editor.edited || saves.length),
    falseCall: !editor.box,
    back: !visited.length,
    golden: !board?.golden,
    teach: !mayTeach(),
  };
  document.querySelector('[data-action="teach"]').hidden = !calledByReference();
  const pressed = { draw: editor.drawing, golden: !byId("golden-well").hidden };
  for (const button of document.querySelectorAll("[data-action]")) {
    const { action } = button.dataset;
    button.disabled = useless[action] || !(board || WITHOUT_A_BOARD.includes(action));
    if (action in pressed) button.setAttribute("aria-pressed", pressed[action]);
  }
  const marks = byId("golden").querySelector("g");
  if (marks)
    fill(
      marks,
      editor.boxes.map((box) => outline(box.xyxy)),
    );
}

editor.addEventListener("change", showState);
viewer.addEventListener("view", () =>
  byId("golden").setAttribute("viewBox", byId("view").getAttribute("viewBox")),
);
bindKeys((action, event) => {
  if (!busy && (board || WITHOUT_A_BOARD.includes(action))) actions[action](event);
});
takeScans((id) =>
  exclusively(async () => {
    if (id === board?.id) return;
    if (board) visited.push(board.id);
    for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
    await open(id);
  }),
);
addEventListener("beforeunload", (event) => editor.edited && event.preventDefault());
setInterval(() => (board ? sayPresent() : exclusively(openNext)), 3000);

const asked = Number(new URLSearchParams(location.search).get("board"));
showState();
exclusively(() => (asked ? open(asked) : openNext()));
if (asked) get("/api/status").then(({ waiting }) => showWaiting(waiting));
