// Asks for a fault's name. Names in use come first, so that one fault does not get three spellings.

import { get } from "../shared/api.js";
import { badge, el, fill } from "../shared/dom.js";
import { words } from "../shared/format.js";

/** Resolves to the name, or to null if the dialog is closed any other way. */
export function askName(title) {
  const input = el("input", {
    maxlength: 60,
    autocomplete: "off",
    "aria-label": "Name",
    placeholder: "Type a name",
  });
  const list = el("div", { class: "choices scroll" });
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = el(
    "form",
    { class: "stack" },
    el("div", { class: "row" }, el("h1", { class: "grow" }, title), cancel),
    input,
    list,
  );
  const dialog = el("dialog", { id: "naming", "aria-label": title }, form);
  let names = [];
  let chosen = 0;
  let latest;

  function mark() {
    list.querySelectorAll("button").forEach((button, index) => {
      button.setAttribute("aria-pressed", index === chosen);
      if (index === chosen) button.scrollIntoView({ block: "nearest" });
    });
  }

  async function search() {
    const text = input.value;
    const found = await get("/api/names/like", { text });
    if (text !== input.value) return;
    [names, chosen] = [[...found.similar, ...(found.new ? [found.new] : [])], 0];
    const choice = (name) =>
      el(
        "button",
        { type: "button", onclick: () => dialog.close(name) },
        el("span", { class: "grow" }, words(name)),
        name === found.new && badge("New name"),
      );
    fill(list, names.map(choice), found.problem && el("p", { class: "notice" }, found.problem));
    mark();
  }

  input.addEventListener("input", () => (latest = search()));
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !names.length) return;
    event.preventDefault();
    chosen = (chosen + step + names.length) % names.length;
    mark();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await latest;
    if (names.length) dialog.close(names[chosen]);
  });
  document.body.append(dialog);
  dialog.showModal();
  input.focus();
  latest = search();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue || null);
    }),
  );
}
