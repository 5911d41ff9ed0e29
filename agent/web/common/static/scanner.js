// A hand scanner types a serial and then Enter or Tab. On any page that opens the board.
// A fast scanner is known by its pace, so a page gets each letter after a short wait. A slow one
// types like a person, and is known by its text: what its letters did is then taken back.
// A field with `data-takes-scans` takes the scanned text instead, in place of what it held.

import { get } from "../shared/api.js";
import { swallow } from "../shared/on-screen.js";

const GAP_MS = 80;
const SLOW_GAP_MS = 250;
const FIELD_GAP_MS = 35; // in a field, where people type whole words
const FEWEST_FAST_KEYS = 3; // with the Enter
const FEWEST_SLOW_LETTERS = 2; // for a serial that a board has
const FEWEST_SLOW_LETTERS_IN_FIELD = 4; // where a shorter number is more likely a setting
const MOST_COMMANDS = 5; // that a person presses with no pause before Enter
const ENDINGS = ["Enter", "Tab"];
const MODIFIERS = ["Shift", "Control", "Alt", "AltGraph", "CapsLock", "Meta"];
const FIELDS = "textarea, input:not([type=checkbox], [type=radio])";
const TAKES_SCANS = "[data-takes-scans]";

const page = {
  isCommand: () => false,
  isLasting: () => false,
  perform() {},
  checkpoint: () => () => {},
};
let openBoard = (id, serial) =>
  location.assign(`/boards?${new URLSearchParams({ serial, board: id })}`);
let run = { letters: [] }; // the letters since the last pause, and how to take them back
let held = []; // those of them that the page has yet to get
let timer;
let fieldWasScanned = null; // while the station is asked, a promise of its answer
let typeAhead = { text: "", at: 0 };
let scanEndedAt = -Infinity;

/**
 * `perform(event)` gets each key that is pressed outside a field, and is no part of a scan.
 * `isCommand(key)` says whether the page has a use for a key, and `isLasting(key)` whether it saves
 * or moves on. `checkpoint()` returns a function that takes back what the other keys do from now.
 */
export function takeKeys(handlers) {
  Object.assign(page, handlers);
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
const isSerial = ({ letters }) => get("/api/scan/known", { code: textOf(letters) });

/** Whether a letter is no command, or is a capital that Caps Lock does not explain. */
function looksLikeText(event) {
  const isCapital = event.key !== event.key.toLowerCase();
  const hasCase = isCapital || event.key !== event.key.toUpperCase();
  return (
    !page.isCommand(event.key) || (hasCase && isCapital !== event.getModifierState("CapsLock"))
  );
}

function addToRun(event) {
  if (!run.letters.length) run = { letters: [], takeBack: page.checkpoint() };
  if (event.target.matches(FIELDS) && run.field !== event.target)
    Object.assign(run, { field: event.target, before: event.target.value });
  run.letters.push(event);
}

function endRun() {
  const ended = run;
  run = { letters: [] };
  return ended;
}

function setField(field, value) {
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

/** Take back what a scan's letters did, and open its board. */
async function openScanned({ letters, takeBack, field, before }) {
  takeBack?.();
  if (field) setField(field, before);
  const found = await get("/api/scan", { code: textOf(letters) });
  await openBoard(found.board, found.serial);
}

function passOn(keys) {
  const typedInList = keys.filter((event) => inList(event) && isLetter(event));
  if (typedInList.length) chooseOption(typedInList);
  for (const event of keys) if (!typedInList.includes(event)) page.perform(event);
}

function takeHeld() {
  clearTimeout(timer);
  return held.splice(0);
}

/** After a pause, the held letters are a person's keys, unless only a scanner could type them. */
function settle() {
  const letters = takeHeld();
  const isLongText = letters.length > MOST_COMMANDS && letters.some(looksLikeText);
  if (!isFast(letters, GAP_MS) && !isLongText) return passOn(letters);
  endRun();
  openScanned({ letters });
}

/** Enter or Tab has followed some letters. A few slow ones are a scan if a board has that serial. */
async function endOnPage(ending) {
  const [keys, ended] = [[...takeHeld(), ending], endRun()];
  if (isFast(keys, GAP_MS)) return openScanned({ letters: keys.slice(0, -1) });
  const { letters } = ended;
  const mayBeKeys =
    letters.length <= MOST_COMMANDS &&
    letters.every((event) => inList(event) || page.isCommand(event.key));
  if (mayBeKeys && !(await isSerial(ended))) passOn(keys);
  else await openScanned(ended);
}

/** Choose a list's option by its first letters. The browser would do that for a scan too. */
function chooseOption(letters) {
  const { target, timeStamp: at } = letters.at(-1);
  const before = at - typeAhead.at < 1000 ? typeAhead.text : "";
  typeAhead = { text: before + textOf(letters).toLowerCase(), at };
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
  if (isLetter(event)) return addToRun(event);
  const [field, ended] = [event.target, endRun()];
  if (!ENDINGS.includes(event.key)) return;
  const typed = ended.letters.filter(({ target }) => target === field);
  const isScan = isFast([...typed, event], FIELD_GAP_MS);
  if (isScan) endScan(event);
  if (field.matches(TAKES_SCANS)) {
    if (isScan) {
      setField(field, textOf(typed));
      field.dispatchEvent(new Event("change", { bubbles: true }));
    }
    if (field === document.activeElement) field.select();
  } else if (isScan) openScanned({ letters: typed, field, before: ended.before });
  else if (ended.letters.length >= FEWEST_SLOW_LETTERS_IN_FIELD) checkField(ended, event);
}

/** Ask whether slow letters in a field were a scan. Its form is not sent before that is known. */
async function checkField(ended, ending) {
  const isScan = await (fieldWasScanned = isSerial(ended).finally(() => (fieldWasScanned = null)));
  if (!isScan) return;
  scanEndedAt = ending.timeStamp;
  await openScanned(ended);
}

function keyOnPage(event) {
  const longestGap = () =>
    held.some((one) => looksLikeText(one) || page.isLasting(one.key)) ? SLOW_GAP_MS : GAP_MS;
  // A busy page gets keys late and all at once, so their own times count as well as the timer.
  if (held.length && event.timeStamp - held.at(-1).timeStamp > longestGap()) settle();
  if (isLetter(event) && (held.length || event.key !== " ")) {
    swallow(event);
    addToRun(event);
    held.push(event);
    clearTimeout(timer);
    timer = setTimeout(settle, longestGap());
  } else if (
    ENDINGS.includes(event.key) &&
    (held.length || run.letters.length >= FEWEST_SLOW_LETTERS)
  ) {
    endScan(event);
    endOnPage(event);
  } else {
    interrupt();
    page.perform(event);
  }
}

function interrupt() {
  settle();
  endRun();
}

addEventListener(
  "keydown",
  (event) => {
    if (!event.key || MODIFIERS.includes(event.key)) return;
    if (event.timeStamp - run.letters.at(-1)?.timeStamp > SLOW_GAP_MS) interrupt();
    // Many scanners end with two keys, such as a carriage return and a line feed.
    const followsScan = fieldWasScanned || event.timeStamp - scanEndedAt < SLOW_GAP_MS;
    scanEndedAt = -Infinity;
    if (followsScan && ENDINGS.includes(event.key)) endScan(event);
    else if (event.target.matches(FIELDS)) keyInField(event);
    else keyOnPage(event);
  },
  true,
);
addEventListener(
  "submit",
  async (event) => {
    if (!fieldWasScanned) return;
    swallow(event);
    if (!(await fieldWasScanned)) event.target.requestSubmit(event.submitter);
  },
  true,
);
addEventListener("pointerdown", interrupt, true);
// With the old text selected, even a scanner that is as slow as a person replaces it.
addEventListener("focusin", ({ target }) => target.matches(TAKES_SCANS) && target.select());
