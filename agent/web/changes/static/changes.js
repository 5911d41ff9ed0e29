// Who changed what and when, with the way back to any earlier state.

import { get, post } from "../shared/api.js";
import { byId, el, fill, table } from "../shared/dom.js";
import { when, words } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import { addOptions, keepInAddress } from "../common/address-filters.js";
import { describeSettings } from "../common/product-settings.js";

const TITLES = {
  good_boards: "Good boards",
  active: "Product on the line",
  lot: "Lot",
  model: "Model",
  classifier: "Names in use, by classifier",
  shadow: "Shadow mode",
  name: "Name",
  proposal: "Proposal",
};
const RESTORABLE = {
  technician: ["product", "active", "lot"],
  admin: ["product", "active", "lot", "shadow", "model"],
};
const TEACHING_SECONDS = 3600;

const form = byId("filters");
const restorable = RESTORABLE[document.querySelector("main").dataset.role] ?? [];
let changes = [];

/** The value before and the value after, in words. Of a product, only what differs. */
function sides({ kind, before, after }) {
  if (kind === "product" && !(before && after)) return before ? ["", "Removed"] : ["", "Created"];
  if (kind === "product") {
    const [old, now] = [before, after].map(describeSettings);
    const differing = Object.keys(now).filter((name) => old[name] !== now[name]);
    return [old, now].map((side) =>
      differing.map((name) => el("div", {}, `${name}: ${side[name] || "none"}`)),
    );
  }
  const text = {
    shadow: ({ shadow }) => (shadow ? "on" : "off"),
    good_boards: (names) => names.join(", "),
    classifier: (names) => names.map(words).join(", "),
    name: (names) =>
      Object.entries(names)
        .filter(([, to]) => to)
        .map((pair) => pair.map(words).join(" → "))
        .join(", "),
  };
  return [before, after].map((value) => (value && (text[kind]?.(value) ?? value)) || "–");
}

function row(change) {
  const { id, time, author, kind, subject } = change;
  const title =
    kind === "product"
      ? `${subject}, version ${id}`
      : [TITLES[kind], subject].filter(Boolean).join(": ");
  async function restore(state) {
    const pins = kind === "model" ? " It is then pinned." : "";
    if (!confirm(`${title}: make it as it was ${state} this change?${pins}`)) return;
    if (kind === "product") toast("Restoring. An earlier reference is first taught again.");
    await post(`/api/changes/${id}/restore?state=${state}`, undefined, TEACHING_SECONDS);
    toast("Restored. That is a new change.");
    await load();
  }
  const may = (state) =>
    change[state] != null &&
    (restorable.includes(kind) || (restorable.length && kind === "name" && state === "before"));
  const buttons = ["before", "after"]
    .filter(may)
    .map((state) => el("button", { onclick: () => restore(state) }, `Restore ${state}`));
  return [when(time), author, title, ...sides(change), el("div", { class: "row" }, buttons)];
}

async function load(below = null) {
  const page = await get("/api/changes", { ...Object.fromEntries(new FormData(form)), below });
  changes = [...(below ? changes : []), ...page.changes];
  fill(
    byId("changes"),
    table(["When", "Who", "What", "Before", "After", ""], changes.map(row), "No such change."),
  );
  byId("older").hidden = !page.more;
}

byId("older").addEventListener("click", () => load(changes.at(-1).id));
addEventListener("reconnected", () => load());
keepInAddress(form, () => load());
addOptions(
  form.elements.subject,
  (await get("/api/products")).products.map(({ name }) => name),
);
