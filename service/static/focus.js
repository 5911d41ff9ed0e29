// Keeps the keyboard's focus on the page. A browser drops it when its control is rebuilt, hidden or
// disabled. It then goes to the control of the same name, or else to the card that held it, and
// never to another button, which a repeated Enter would press.

const CARDS = ".card, section, dialog, header, main";

// The control that last had the focus, for the page and for each dialog over it.
const remembered = new WeakMap();
let standIn = null; // the card that holds the focus for a control that is gone

const layerOf = (node) => node.closest("dialog") ?? document.body;
const isUsable = (node) => node.isConnected && !node.disabled && node.checkVisibility();
const nameOf = (node) =>
  node.id || node.getAttribute("aria-label") || node.getAttribute("value") || node.textContent;

function passOn() {
  const layer = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  const { activeElement: now } = document;
  const isHeld = now !== document.body && now !== standIn && isUsable(now);
  if (isHeld || !remembered.has(layer)) return;
  const { control, name, around } = remembered.get(layer);
  if (isUsable(control) && now !== standIn) return; // the person has left it, as for the address bar
  const standing = around.filter(isUsable);
  const card = standing.find((node) => node.matches(CARDS)) ?? document.querySelector("main");
  const successor = [...(standing[0]?.querySelectorAll(control.tagName) ?? [])].find(
    (node) => nameOf(node) === name && isUsable(node),
  );
  if (successor) return successor.focus({ preventScroll: true });
  if (!card) return;
  standIn = Object.assign(card, { tabIndex: -1 });
  card.focus({ preventScroll: true });
}

/** Give the focus up on purpose, so that keys and scans are the page's again. */
export function dropFocus() {
  remembered.delete(layerOf(document.activeElement));
  document.activeElement.blur();
}

addEventListener("focusin", (event) => {
  const { target: control } = event;
  if (control === standIn) return;
  const around = event.composedPath().filter((node) => node instanceof Element);
  if (control.matches(":focus-visible"))
    remembered.set(layerOf(control), { control, name: nameOf(control), around: around.slice(1) });
});
addEventListener("pointerdown", ({ target }) => remembered.delete(layerOf(target)), true);
new MutationObserver(passOn).observe(document.body, {
  subtree: true,
  childList: true,
  attributeFilter: ["hidden", "disabled", "open"],
});
