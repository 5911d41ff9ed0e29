// A question before an action that matters. The browser's own `confirm` will not do: it freezes
// the page behind it, and a second Enter or a hand scanner's would answer it with yes.

import { el } from "./dom.js";

/** Resolves to whether the person pressed the button that says `verb`. */
export function ask(question, verb) {
  const buttons = el(
    "div",
    { class: "row" },
    el("button", { autofocus: true }, "Cancel"),
    el("button", { class: "primary", value: "yes" }, verb),
  );
  const form = el("form", { method: "dialog", class: "stack" }, el("p", {}, question), buttons);
  return showOnce(el("dialog", { id: "question", "aria-label": question }, form)).then(Boolean);
}

/** Show a new dialog, and remove it when it closes. Resolves to its return value. */
export async function showOnce(dialog) {
  document.body.append(dialog);
  dialog.showModal();
  await closing(dialog);
  dialog.remove();
  return dialog.returnValue;
}

/** Resolves when an open dialog closes. */
export const closing = (dialog) =>
  new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
