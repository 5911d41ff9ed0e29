// An action belongs to what was on screen when it began. When something new takes the place of
// something else, presses are dropped until a person can have seen it. Without that, the second
// half of a double tap would decide about the next board, or dismiss the next alert.

import { fill } from "../shared/dom.js";

const SEEING_MS = 500;
const SAME_SPOT_PIXELS = 40;

const changes = new WeakMap();
let press = { timeStamp: -Infinity };
let crossesDialog = false;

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

/** Rebuild a list of buttons, and leave the keyboard's focus in the same place. */
export function refill(list, buttons) {
  const focused = [...list.children].indexOf(document.activeElement);
  fill(list, buttons).children[focused]?.focus();
}

/** Keep an event from the page and from the browser. */
export function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

addEventListener(
  "pointerdown",
  (event) => {
    const { timeStamp, x, y } = event;
    const dialog = event.target.closest("dialog");
    // The first half of a double tap opened or closed a dialog, so the second hits something else.
    crossesDialog =
      dialog !== press.dialog &&
      timeStamp - press.timeStamp < SEEING_MS &&
      Math.hypot(x - press.x, y - press.y) < SAME_SPOT_PIXELS;
    press = { timeStamp, x, y, dialog };
    if (crossesDialog) swallow(event);
  },
  true,
);
addEventListener(
  "click",
  (event) => ((event.detail && crossesDialog) || isTooSoon(event, event.target)) && swallow(event),
  true,
);
// A held Enter would press its button again and again, whatever that has come to stand for.
addEventListener(
  "keydown",
  (event) => event.repeat && event.key === "Enter" && swallow(event),
  true,
);
