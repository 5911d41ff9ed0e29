// Asks for a fault's name. Names in use come first, so that one fault does not get three spellings.
// Before anything is typed, the names that the boxes are most like lead, with their examples.

import { get } from "../shared/api.js";
import { showOnce } from "../shared/ask.js";
import { badge, el, fill } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { exampleTiles, likelyNames } from "./name-examples.js";

const ILLUSTRATED = 3;
const EXAMPLES = 3;

function examplesOf(name, board) {
  const row = el("span", { class: "examples" });
  exampleTiles(name, EXAMPLES, board).then((tiles) => fill(row, tiles));
  return row;
}

/**
 * Ask for the name of some `boxes`, or for one to replace the name that is `renaming`.
 * Resolves to the name, or to null if the dialog is closed any other way.
 */
export function askName(title, { boxes = [], renaming = "" } = {}) {
  const input = el("input", {
    value: words(renaming),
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
  const likely = likelyNames(boxes);

  function mark() {
    list.querySelectorAll("button").forEach((button, index) => {
      button.setAttribute("aria-pressed", index === chosen);
      if (index === chosen) button.scrollIntoView({ block: "nearest" });
    });
  }

  async function search() {
    const typed = input.value;
    const text = typed === input.defaultValue ? "" : typed;
    const found = await get("/api/names/like", { text, renaming });
    const ranked = text.trim() ? [] : await likely;
    if (typed !== input.value) return;
    const first = ranked.map(({ name }) => name);
    // Whoever renames means what they typed, and a merge is never chosen for them.
    const order = renaming
      ? [found.new, ...found.similar]
      : [...first, ...found.similar, found.new];
    names = [...new Set(order.filter(Boolean))];
    const hasGuess = text.trim() ? !(renaming && found.problem) : ranked.length > 0;
    chosen = hasGuess ? 0 : -1;
    const choice = (name, index) =>
      el(
        "button",
        { type: "button", onclick: () => dialog.close(name) },
        el("span", { class: "grow" }, words(name)),
        ranked[index]?.fits && el("small", {}, "Looks like it"),
        index < Math.min(ranked.length, ILLUSTRATED) && examplesOf(name, boxes[0].board),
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
    chosen = (Math.max(chosen + step, -1) + names.length) % names.length;
    mark();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await latest;
    if (names[chosen]) dialog.close(names[chosen]);
  });
  const closed = showOnce(dialog);
  input.focus();
  input.select();
  latest = search();
  return closed.then((name) => name || null);
}
