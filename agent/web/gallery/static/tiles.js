// Gallery's crops in their groups, and which of them are selected.

import { byId, el, fill } from "../shared/dom.js";
import { count } from "../shared/format.js";
import { markChanged } from "../shared/on-screen.js";
import { cropAddress } from "../common/board-parts.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1 };
const ROWS = { ArrowUp: -1, ArrowDown: 1 };

const tiles = new Map();
/** The selected items, as `/api/gallery` listed them. */
export const chosen = new Set();

const identity = ({ board, revision, index }) => `${board} ${revision} ${index}`;

/** Select items, or by default deselect them if all are selected. */
export function choose(items = [...tiles.keys()], on = items.some((item) => !chosen.has(item))) {
  for (const item of items) {
    chosen[on ? "add" : "delete"](item);
    tiles.get(item).setAttribute("aria-pressed", on);
  }
  byId("selected").textContent = `${count(chosen.size)} of ${count(tiles.size)} selected`;
  byId("clear").disabled = byId("give-name").disabled = !chosen.size;
  byId("select-all").disabled = !tiles.size;
  byId("open").disabled = chosen.size !== 1;
}

/** Show a page of `/api/gallery`. Items that were selected, and have not changed, still are. */
export function showTiles({ groups, problem }) {
  const selected = new Set([...chosen].map(identity));
  const focused = [...tiles.values()].indexOf(document.activeElement);
  chosen.clear();
  tiles.clear();
  const none = el("p", { class: "empty" }, "There is none.");
  const notice = problem && el("p", { class: "notice" }, problem);
  fill(byId("groups"), notice, groups.length ? groups.map(group) : none);
  markChanged(byId("groups"));
  choose([...tiles.keys()].filter((item) => selected.has(identity(item))));
  const buttons = [...tiles.values()];
  makeTabStop(buttons[focused] ?? buttons[0]);
  if (focused >= 0) (buttons[focused] ?? buttons.at(-1))?.focus();
}

function tile(item) {
  const src = cropAddress(item.board, item.xyxy, { v: item.uid });
  const title = `${item.title}: ${item.labelled ? "labelled" : "a call that nobody has looked at"}`;
  const button = el(
    "button",
    {
      "aria-pressed": "false",
      title,
      tabindex: -1,
      onclick: () => choose([item]),
      onfocus: () => makeTabStop(button),
    },
    el("img", { class: "crop", loading: "lazy", src, alt: "" }),
    el("small", {}, item.labelled ? "" : "? ", item.title),
  );
  tiles.set(item, button);
  return button;
}

function group(items) {
  const all = el("button", { onclick: () => choose(items) }, `Select these ${count(items.length)}`);
  return el("section", {}, items.length > 1 && all, el("div", { class: "tiles" }, items.map(tile)));
}

/** Tab stops at one tile only, so that the buttons after hundreds of them stay in reach. */
function makeTabStop(button) {
  for (const one of tiles.values()) one.tabIndex = one === button ? 0 : -1;
}

/** Move the focus among the tiles with an arrow key. */
export function moveFocus(event) {
  const { key, target } = event;
  if (!(key in STEPS || key in ROWS) || target.matches("select")) return;
  event.preventDefault();
  const buttons = [...tiles.values()];
  const at = buttons.indexOf(target);
  if (at < 0) return buttons.find((one) => !one.tabIndex)?.focus();
  if (key in STEPS) return buttons[at + STEPS[key]]?.focus();
  const distance = (one) =>
    Math.hypot(one.offsetLeft - target.offsetLeft, 100 * (one.offsetTop - target.offsetTop));
  const beyond = buttons.filter((one) => Math.sign(one.offsetTop - target.offsetTop) === ROWS[key]);
  beyond.sort((a, b) => distance(a) - distance(b))[0]?.focus();
}
