// An action belongs to what was on screen when it began. When something new takes the place of
// something else, presses are dropped until a person can have seen it. Without that, the second
// half of a double tap would decide about the next board, or dismiss the next alert.
// For the same reason, a button that is pressed twice at once acts once, unless it `data-repeats`.

const SEEING_MS = 500;
const SAME_SPOT_PIXELS = 40;

const ACTS_ONCE = ":is(button, summary, .button):not([data-repeats])";

const changes = new WeakMap();
let press = { timeStamp: -Infinity };
let lastKey = {};
let isSecondHalf = false; // of a double tap, or of a key that was pressed twice

/** Say that `node` now stands for something else. Clicks in it are dropped for a moment. */
export function markChanged(node) {
  clearTimeout(changes.get(node)?.timer);
  node.setAttribute("aria-disabled", "true");
  const timer = setTimeout(() => node.removeAttribute("aria-disabled"), SEEING_MS);
  changes.set(node, { at: performance.now(), timer });
}

/** When the person began this key press, click or tap, on the clock of `performance.now()`. */
export const beganAt = (event) =>
  (event.type === "click" && event.detail ? press : event).timeStamp;

/** Whether a key or click began before what `node` stands for can have been seen. */
export function isTooSoon(event, node) {
  for (; node; node = node.parentElement)
    if (beganAt(event) < (changes.get(node)?.at ?? -Infinity) + SEEING_MS) return true;
  return false;
}

/** Keep an event from the page and from the browser. */
export function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

addEventListener(
  "pointerdown",
  (event) => {
    const { timeStamp, x, y, target } = event;
    const dialog = target.closest("dialog");
    // A mouse counts its own clicks, by the person's setting, but not across a dialog's opening.
    const hasActed = dialog !== press.dialog || (press.button && event.pointerType !== "mouse");
    isSecondHalf =
      hasActed &&
      timeStamp - press.timeStamp < SEEING_MS &&
      Math.hypot(x - press.x, y - press.y) < SAME_SPOT_PIXELS;
    press = { timeStamp, x, y, dialog, button: target.closest(ACTS_ONCE) };
    if (isSecondHalf) swallow(event);
  },
  true,
);
addEventListener(
  "keydown",
  (event) => {
    const { key, target, timeStamp } = event;
    isSecondHalf =
      ["Enter", " "].includes(key) &&
      key === lastKey.key &&
      target === lastKey.target &&
      timeStamp - lastKey.timeStamp < SEEING_MS &&
      !target.matches("[data-repeats]");
    lastKey = { key, target, timeStamp };
    // A held Enter would press its button again and again, whatever that has come to stand for.
    if (event.repeat && key === "Enter") swallow(event);
  },
  true,
);
addEventListener(
  "click",
  (event) => {
    const isDoubleClick = event.detail > 1 && event.pointerType === "mouse";
    const isRepeat = isSecondHalf || (isDoubleClick && event.target.closest(ACTS_ONCE));
    if (isRepeat || isTooSoon(event, event.target)) swallow(event);
    isSecondHalf = false;
  },
  true,
);
