// What the labelling page shows around the board: heading, box list, classes and history.

import { byId, el, fill } from "../shared/dom.js";
import { count, percent, plural, when, words } from "../shared/format.js";
import { boardName, crop, imageAddress, verdictBadge, whereOn } from "../common/board-parts.js";

const MAX_LISTED = 40;
const MAX_CLASS_BUTTONS = 12;

function whyQueued(board) {
  if (board.labels.length) return "Labelled before: saving makes a correction";
  if (board.sampled) return "Picked by chance: look for anything that the model missed";
  return board.verdict === "pass" && board.near_misses.length ? "Passed narrowly" : board.reason;
}

export function showWaiting(boards) {
  byId("waiting").textContent = `${count(boards)} waiting`;
}

export function showBoard(board) {
  byId("note").value = board?.labels[0]?.note ?? "";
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
  const line = ({ author, time, boxes }) =>
    el(
      "div",
      {},
      `${author}, ${when(time)}: ${boxes.length ? plural(boxes.length, "defect") : "good"}`,
    );
  fill(byId("history"), board?.labels.map(line));
}

export function showBoxes(board, editor, classes, { choose, setClass }) {
  const real = editor.boxes.filter((box) => !box.cleared).length;
  byId("box-count").textContent = `Defects · ${real}`;
  byId("save-text").textContent = real ? `Confirm ${plural(real, "defect")}` : "Confirm good board";

  const rows = editor.boxes.slice(0, MAX_LISTED).map((box, index) =>
    el(
      "button",
      {
        class: box.cleared ? "cleared" : "",
        "aria-pressed": String(index === editor.selected),
        onclick: () => choose(index),
      },
      crop(board, imageAddress(board), box.xyxy),
      el("span", {}, el("b", {}, words(box.label)), el("small", {}, describe(box))),
    ),
  );
  const none = board && el("p", { class: "empty" }, "No boxes. Draw one on any defect.");
  fill(byId("boxes"), rows.length ? rows : none);
  rows[editor.selected]?.scrollIntoView({ block: "nearest" });

  const current = editor.box?.label ?? editor.label;
  // Name reaches the others. The selected box's own class always shows.
  const listed = classes.filter((name, index) => index < MAX_CLASS_BUTTONS || name === current);
  const buttons = listed.map((name, index) =>
    el(
      "button",
      {
        "aria-pressed": String(name === current),
        title: words(name),
        onclick: () => setClass(name),
      },
      index < 9 && el("kbd", {}, index + 1),
      el("span", {}, words(name)),
    ),
  );
  fill(byId("classes"), buttons);
}

function describe({ label, called, cleared, doubt, confidence }) {
  if (cleared) return doubt ? "nearly called; F if it is real" : "false call";
  if (called && label === "unknown") return "unlike the good boards; T names it";
  return called ? `model's call, ${percent(confidence, 0)}` : "labelled";
}
