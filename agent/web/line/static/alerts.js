// The list of boards that did not pass, until somebody has seen each.

import { post } from "../shared/api.js";
import { byId, el } from "../shared/dom.js";
import { when } from "../shared/format.js";
import { markChanged } from "../shared/on-screen.js";
import { VERDICTS, boardName, summary } from "../common/board-parts.js";
import { oneAtATime } from "./pacing.js";
import { keepPinnedAmong, pin, pinning } from "./shown-board.js";

export const MAX_ALERTS = 30;
// New rows push the others down, so the list stands still for this long to let a tap land.
const STILL_MILLISECONDS = 2000;

const list = byId("alerts");
const card = list.closest("section");
const rows = new Map(); // by uid; rows are kept, so that a redraw takes no focus and no tap away
let open = [];
let listed = [];

const isAmong = (boards, { uid }) => boards.some((board) => board.uid === uid);

/** Take the station's open alerts, and the boards that were pushed while those were fetched. */
export function setAlerts(alerts, pushed) {
  open = alerts;
  pushed.forEach(remember);
  dropClosed();
  listOpen();
}

/** List a board that has just been inspected, unless it passed. */
export function addAlert(board) {
  if (remember(board)) listOpen();
}

function remember(board) {
  const isNew = ["fail", "error"].includes(board.verdict) && !isAmong(open, board);
  if (isNew) open = [board, ...open].slice(0, MAX_ALERTS);
  return isNew;
}

function dropClosed() {
  keepPinnedAmong(open);
  const left = listed.filter((board) => isAmong(open, board));
  // With no row left to keep still, those that wait are listed at once, and can take the focus.
  show(left.length ? left : open);
}

const listOpen = oneAtATime(() => show(open), STILL_MILLISECONDS);

function show(boards) {
  const hadFocus = listed.findIndex(({ uid }) => rows.get(uid).contains(document.activeElement));
  const hasChanged =
    boards.length !== listed.length || boards.some(({ uid }, index) => uid !== listed[index].uid);
  for (const board of listed.filter((one) => !isAmong(boards, one))) {
    rows.get(board.uid).remove();
    rows.delete(board.uid);
  }
  listed = boards;
  listed.forEach((board, index) => {
    if (!rows.has(board.uid)) rows.set(board.uid, alertRow(board));
    const row = rows.get(board.uid);
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
  });
  byId("no-alerts").hidden = listed.length > 0;
  byId("acknowledge-all").disabled = !listed.length;
  if (hasChanged) markChanged(card);
  // The focus goes to the next alert's title and not to its Seen, so that a held key stops here.
  if (hadFocus >= 0 && !list.contains(document.activeElement))
    (list.children[hadFocus] ?? list.lastElementChild)?.firstElementChild.focus();
}

function alertRow(board) {
  const { sign, tone } = VERDICTS[board.verdict];
  return el(
    "div",
    { class: `alert ${tone}` },
    el(
      "button",
      { class: "about grow", onclick: () => pin(board) },
      el("b", {}, `${sign} ${summary(board)}`),
      el("small", {}, `${when(board.time)} · ${boardName(board)}`),
    ),
    el("button", { onclick: () => acknowledge([board]) }, "Seen"),
  );
}

/** Acknowledge these listed boards. One that a full disk kept from being stored has no id. */
async function acknowledge(boards, andEarlier = false) {
  const newest = boards.find(({ id }) => id);
  if (newest) await post(`/api/alerts/${newest.id}/acknowledge?and_earlier=${andEarlier}`);
  open = open.filter((board) => !isAmong(boards, board));
  dropClosed();
}

byId("acknowledge-all").addEventListener("click", () => acknowledge(listed, true));
pinning.addEventListener("change", ({ detail: pinned }) =>
  rows.forEach((row, uid) => row.classList.toggle("pinned", uid === pinned?.uid)),
);
// An alarm or a long cause above the list moves every row, as a new alert does.
new ResizeObserver(() => markChanged(card)).observe(card);
