// Keeps a form's filters in the page's address, so that reload, Back and a shared link keep them.

import { address } from "../shared/api.js";
import { el } from "../shared/dom.js";

/** Calls `show()` at once and after each change. Returns a function that adds more parameters. */
export function keepInAddress(form, show) {
  const fields = [...form.elements].filter(({ name }) => name);
  const usual = new Map(fields.map((field) => [field, field.value]));
  let typing = false;

  function read() {
    const given = new URLSearchParams(location.search);
    for (const field of fields) {
      const value = given.get(field.name) ?? usual.get(field);
      // A list's choices may still be on their way, or the link may name one that is gone.
      if (field.options && ![...field.options].some((one) => one.value === value))
        field.append(el("option", { value }, value));
      field.value = value;
    }
    show();
  }

  function write(more = {}, replace = false) {
    const changed = fields.filter((field) => field.value !== usual.get(field));
    const values = Object.fromEntries(changed.map(({ name, value }) => [name, value]));
    const wanted = address(location.pathname, { ...values, ...more });
    if (wanted !== location.pathname + location.search)
      history[replace ? "replaceState" : "pushState"](null, "", wanted);
  }

  form.addEventListener("input", ({ target }) => {
    if (target.type !== "search") return;
    write({}, typing); // the letters of one word are one step back
    typing = true;
    show();
  });
  form.addEventListener("change", ({ target }) => {
    typing = false;
    if (target.type === "search") return;
    write();
    show();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("popstate", read);
  queueMicrotask(read);
  return write;
}

/** Add choices to a list, but for those that it has. */
export function addOptions(select, values, text = (value) => value) {
  const present = new Set([...select.options].map(({ value }) => value));
  const added = values.filter((value) => !present.has(value));
  select.append(...added.map((value) => el("option", { value }, text(value))));
}
