// What the Label page shows around the board: heading, conflict, box list, classes and history.

import { byId, el, fill } from "../shared/dom.js";
import { count, percent, plural, when, words } from "../shared/format.js";
import { markChanged } from "../shared/on-screen.js";
import { boardName, crop, imageAddress, verdictBadge, whereOn } from "../common/board-parts.js";

const MAX_LISTED = 40;
const MAX_CLASS_BUTTONS = 14;
const LETTER_KEYS = { L: "large_fault", U: "unknown" };
export const UNNAMED = Object.values(LETTER_KEYS);

function whyQueued(board) {
  if (board.labels[0]?.unseen_calls.length) return "Some of its calls were answered on Gallery";
  if (board.labels.length) return "Labelled before: saving makes a correction";
  if (board.sampled) return "Picked by chance: look for anything that the model missed";
  return board.verdict === "pass" && board.near_misses.length ? "Passed narrowly" : board.reason;
}

export function showWaiting(boards) {
  byId("waiting").textContent = `${count(boards)} waiting`;
}

export function showBoard(board) {
  fill(
    byId("heading"),
    board && [
      verdictBadge(board.verdict),
      el("h1", {}, boardName(board)),
      board.views
        .filter(({ id }) => id !== board.id)
        .map(({ id, view }) => el("a", { class: "button", href: `?board=${id}` }, view)),
      el(
        "span",
        { class: "muted" },
        [when(board.time), whereOn(board), whyQueued(board)].filter(Boolean).join(" · "),
      ),
    ],
  );
  const line = (label) => el("div", {}, `${label.author}, ${when(label.time)}: ${finding(label)}`);
  fill(byId("history"), board?.labels.map(line));
}

function finding({ boxes, unseen_calls: unseen }) {
  const found = boxes.length && plural(boxes.length, "defect");
  const left = unseen.length && `${plural(unseen.length, "call")} not looked at`;
  return [found, left].filter(Boolean).join(", ") || "good";
}

/** Say that the board's label has changed since the edits began, or with null, stop saying so. */
export function showConflict(board) {
  const notice = byId("conflict");
  notice.hidden = !board;
  if (!board) return;
  const [theirs] = board.labels;
  byId("conflict-text").textContent = theirs
    ? `Not saved: this board's label has changed. It is now ${theirs.author}'s (${finding(theirs)}).`
    : "Not saved: this board's label has been taken back, and it now has none.";
  markChanged(notice);
}

/** Each {name, key} that a box can be given. Those with a key come first, and keep their place. */
export function classesOf(board, editor) {
  if (!board) return [];
  const keyed = [...Object.entries(board.numberKeys), ...Object.entries(LETTER_KEYS)];
  const others = new Set([...board.classes, ...editor.boxes.map((box) => box.label), editor.label]);
  for (const [, name] of keyed) others.delete(name);
  return [...keyed.map(([key, name]) => ({ key, name })), ...[...others].map((name) => ({ name }))];
}

export function showBoxes(board, editor) {
  const real = editor.boxes.filter((box) => !box.cleared).length;
  byId("box-count").textContent = `Defects · ${real}`;
  byId("save-text").textContent = real ? `Confirm ${plural(real, "defect")}` : "Confirm good board";

  const rows = editor.boxes.slice(0, MAX_LISTED).map((box, index) =>
    el(
      "button",
      {
        class: box.cleared ? "cleared" : "",
        "aria-pressed": String(index === editor.selected),
        "data-action": "pickBox",
        value: index,
      },
      crop(board, imageAddress(board), box.xyxy),
      el("span", {}, el("b", {}, words(box.label)), el("small", {}, describe(box))),
    ),
  );
  const none = board && el("p", { class: "empty" }, "No boxes. Draw one on any defect.");
  const unlisted = editor.boxes.length - rows.length;
  const more = unlisted > 0 && el("small", {}, `And ${count(unlisted)} more, on the picture.`);
  fill(byId("boxes"), rows.length ? [rows, more] : none);
  rows[editor.selected]?.scrollIntoView({ block: "nearest" });

  const current = editor.box?.label ?? editor.label;
  // Name reaches the others. The selected box's own class always shows.
  const listed = classesOf(board, editor).filter(
    ({ name }, index) => index < MAX_CLASS_BUTTONS || name === current,
  );
  const buttons = listed.map(({ name, key }) =>
    el(
      "button",
      { "aria-pressed": String(name === current), "data-action": "pickClass", value: name },
      key && el("kbd", {}, key),
      el("span", {}, words(name)),
    ),
  );
  fill(byId("classes"), buttons);
}

function describe({ label, called, cleared, doubt, confidence }) {
  if (cleared) return doubt ? "nearly called; F if it is real" : "false call";
  if (called && label === "unknown") return "unlike the good boards";
  return called ? `model's call, ${percent(confidence, 0)}` : "labelled";
}
