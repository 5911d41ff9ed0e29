// A hand scanner types a serial, faster than any person, and then Enter. On any page that opens
// the board. So a page gets each letter only once it is clear that no scan is under way.
// A field with `data-takes-scans` takes the scanned text instead, in place of what it held.

import { get } from "../shared/api.js";
import { swallow } from "../shared/on-screen.js";

const GAP_MS = 80;
const SLOW_GAP_MS = 250; // for slow scanners, once a letter has come that looks like text
const FIELD_GAP_MS = 35; // in a field, where people type whole words
const FEWEST_FAST_KEYS = 3; // with the Enter
const FEWEST_SLOW_LETTERS = 6;
const ENDINGS = ["Enter", "Tab"];
const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "CapsLock", "Meta"];
const FIELDS = "textarea, input:not([type=checkbox], [type=radio])";
const TAKES_SCANS = "[data-takes-scans]";

let page = { isCommand: () => false, perform() {} };
let openBoard = (id, serial) =>
  location.assign(`/boards?${new URLSearchParams({ serial, board: id })}`);
let held = [];
let timer;
let typed = { keys: [] };
let typeAhead = { text: "", at: 0 };
let scanEndedAt = -Infinity;

/** `perform(event)` gets each key that is pressed outside a field, and is no part of a scan. */
export function takeKeys(isCommand, perform) {
  page = { isCommand, perform };
}

/** Have `open(id, serial)` called for each scan, on a page that shows the board itself. */
export function takeScans(open) {
  openBoard = open;
}

const textOf = (keys) => keys.map(({ key }) => key).join("");
const isLetter = (event) =>
  event.key.length === 1 && !event.metaKey && !event.repeat && event.ctrlKey === event.altKey;
const isFast = (keys, gap) =>
  keys.length >= FEWEST_FAST_KEYS &&
  keys.at(-1).timeStamp - keys[0].timeStamp < gap * (keys.length - 1);
const inList = ({ target }) => target.matches("select");

/** Whether a letter is no command, or is a capital that Caps Lock does not explain. */
function looksLikeText(event) {
  const isCapital = event.key !== event.key.toLowerCase();
  const hasCase = isCapital || event.key !== event.key.toUpperCase();
  return (
    !page.isCommand(event.key) || (hasCase && isCapital !== event.getModifierState("CapsLock"))
  );
}

/** Open the board of this code. If there is none, `otherwise` replaces the error message. */
async function openScanned(code, otherwise = null) {
  let found;
  try {
    found = await get("/api/scan", { code });
  } catch (error) {
    if (error.status === 404 && otherwise) return otherwise();
    throw error;
  }
  await openBoard(found.board, found.serial);
}

function passOn(keys) {
  for (const event of keys) (inList(event) && isLetter(event) ? chooseOption : page.perform)(event);
}

/** Decide whether the held letters were a scan or a person's keys. `ending` is Enter or Tab. */
function settle(ending = null) {
  clearTimeout(timer);
  const letters = held;
  const keys = ending ? [...letters, ending] : letters;
  held = [];
  if (isFast(keys, GAP_MS) || letters.length >= FEWEST_SLOW_LETTERS) openScanned(textOf(letters));
  else if (!ending) passOn(keys);
  else {
    // A few slow letters and Enter can be either, so they are a scan if a board has that serial.
    const mayBeKeys = letters.every((event) => inList(event) || page.isCommand(event.key));
    openScanned(textOf(letters), mayBeKeys && (() => passOn(keys)));
  }
}

/** Choose a list's option by its first letters. The browser would do that for a scan too. */
function chooseOption({ target, key, timeStamp: at }) {
  typeAhead = { text: (at - typeAhead.at < 1000 ? typeAhead.text : "") + key.toLowerCase(), at };
  const option = [...target.options].find(({ text }) =>
    text.toLowerCase().startsWith(typeAhead.text),
  );
  if (!option || option.selected) return;
  option.selected = true;
  target.dispatchEvent(new Event("change", { bubbles: true }));
}

function endScan(event) {
  scanEndedAt = event.timeStamp;
  swallow(event);
}

/** Text goes into the field as usual. If it proves to be a scan, it is taken out again. */
function keyInField(event) {
  const { target: field, key, timeStamp } = event;
  const last = typed.keys.at(-1);
  if (last?.target !== field || timeStamp - last.timeStamp > SLOW_GAP_MS)
    typed = { before: field.value, keys: [] };
  const { before, keys } = typed;
  if (isLetter(event)) return keys.push(event);
  typed = { keys: [] };
  if (!ENDINGS.includes(key)) return;
  const takesScans = field.matches(TAKES_SCANS);
  if (isFast([...keys, event], FIELD_GAP_MS)) {
    endScan(event);
    field.value = takesScans ? textOf(keys) : before;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    if (takesScans) field.dispatchEvent(new Event("change", { bubbles: true }));
    else openScanned(textOf(keys));
  }
  if (takesScans && field === document.activeElement) field.select();
}

function keyOnPage(event) {
  const longestGap = () => (held.some(looksLikeText) ? SLOW_GAP_MS : GAP_MS);
  // A busy page gets keys late and all at once, so their own times count as well as the timer.
  if (held.length && event.timeStamp - held.at(-1).timeStamp > longestGap()) settle();
  if (isLetter(event) && (held.length || event.key !== " ")) {
    swallow(event);
    held.push(event);
    clearTimeout(timer);
    timer = setTimeout(settle, longestGap());
  } else if (held.length && ENDINGS.includes(event.key)) {
    endScan(event);
    settle(event);
  } else {
    settle();
    page.perform(event);
  }
}

addEventListener(
  "keydown",
  (event) => {
    if (!event.key || MODIFIERS.includes(event.key)) return;
    // Many scanners end with two keys, such as a carriage return and a line feed.
    const followsScan = event.timeStamp - scanEndedAt < SLOW_GAP_MS;
    scanEndedAt = -Infinity;
    if (followsScan && ENDINGS.includes(event.key)) endScan(event);
    else if (event.target.matches(FIELDS)) keyInField(event);
    else keyOnPage(event);
  },
  true,
);
addEventListener("pointerdown", () => settle(), true);
// With the old text selected, even a scanner that is as slow as a person replaces it.
addEventListener("focusin", ({ target }) => target.matches(TAKES_SCANS) && target.select());
