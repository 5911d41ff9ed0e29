// A hand scanner types a serial, faster than any person, and then Enter. On any page that opens
// the board. So a page gets each letter only once it is clear that no scan is under way.

import { get } from "../shared/api.js";

const GAP_MS = 80;
const GAP_AFTER_TEXT_MS = 250; // once a letter has come that is no command, or is a capital
const FIELD_GAP_MS = 35; // in a field, where people type whole words
const SHORTEST = 3;
const SHORTEST_WITHOUT_ENTER = 6;
const ENDINGS = ["Enter", "Tab"];
const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "CapsLock", "Meta"];
const FIELDS = "textarea, input:not([type=checkbox], [type=radio])";

let page = { isCommand: () => false, perform() {} };
let openBoard = (id, serial) =>
  location.assign(`/boards?${new URLSearchParams({ serial, board: id })}`);
let held = [];
let timer;
let typed = { field: null };
let typeAhead = { text: "", at: 0 };

/** `perform(event)` gets each key that is pressed outside a field, and is no part of a scan. */
export function takeKeys(isCommand, perform) {
  page = { isCommand, perform };
}

/** For a page that shows a scanned board itself. */
export function takeScans(open) {
  openBoard = open;
}

async function scanned(code) {
  const { board, serial } = await get("/api/scan", { code });
  await openBoard(board, serial);
}

const isLetter = (event) =>
  event.key.length === 1 && !event.metaKey && !event.repeat && event.ctrlKey === event.altKey;

function settle(ending = null) {
  clearTimeout(timer);
  const keys = held;
  held = [];
  if (keys.length >= (ending ? SHORTEST : SHORTEST_WITHOUT_ENTER)) {
    scanned(keys.map(({ key }) => key).join(""));
    return true;
  }
  for (const event of keys) (event.target.matches("select") ? chooseOption : page.perform)(event);
  return false;
}

/** As a list does by itself, which would also do so for a scan. */
function chooseOption({ target, key, timeStamp: at }) {
  typeAhead = { text: (at - typeAhead.at < 1000 ? typeAhead.text : "") + key.toLowerCase(), at };
  const option = [...target.options].find(({ text }) =>
    text.toLowerCase().startsWith(typeAhead.text),
  );
  if (!option || option.selected) return;
  option.selected = true;
  target.dispatchEvent(new Event("change", { bubbles: true }));
}

/** Text goes into the field as usual. If it proves to be a scan, it is taken out again. */
function isScanInField(event) {
  const { target: field, key, timeStamp: at } = event;
  const follows = typed.field === field && at - typed.at < GAP_AFTER_TEXT_MS;
  if (isLetter(event)) {
    if (!follows) typed = { field, before: field.value, text: "", from: at };
    Object.assign(typed, { text: typed.text + key, at });
    return false;
  }
  const { text, before, from } = typed;
  typed = { field: null };
  if (!(follows && ENDINGS.includes(key)) || text.length <= SHORTEST) return false;
  if (at - from > FIELD_GAP_MS * text.length || field.hasAttribute("data-takes-scans"))
    return false;
  field.value = before;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  scanned(text);
  return true;
}

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

addEventListener(
  "keydown",
  (event) => {
    if (!event.key || MODIFIERS.includes(event.key)) return;
    if (event.target.matches(FIELDS)) {
      if (isScanInField(event)) swallow(event);
    } else if (isLetter(event) && (held.length || event.key !== " ")) {
      swallow(event);
      held.push(event);
      const isText = ({ key }) => key !== key.toLowerCase() || !page.isCommand(key);
      clearTimeout(timer);
      timer = setTimeout(settle, held.some(isText) ? GAP_AFTER_TEXT_MS : GAP_MS);
    } else if (settle(ENDINGS.includes(event.key))) swallow(event);
    else page.perform(event);
  },
  true,
);
addEventListener("pointerdown", () => settle(), true);
