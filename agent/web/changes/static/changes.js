// Who changed what and when, with the way back to any earlier state.

import { get } from "../shared/api.js";
import { byId, el, fill, table } from "../shared/dom.js";
import { when } from "../shared/format.js";
import { markChanged } from "../shared/on-screen.js";
import { addOptions, keepInAddress } from "../common/address-filters.js";
import { newestOnly } from "../common/newest-only.js";
import { sides, title } from "./change-text.js";
import { goBack } from "./going-back.js";

const REVERSIBLE = {
  technician: ["product", "active", "lot", "name"],
  admin: ["product", "active", "lot", "name", "shadow", "model"],
};

const form = byId("filters");
const reversible = REVERSIBLE[document.querySelector("main").dataset.role] ?? [];
const getNewest = newestOnly();
let changes = [];

function buttons(change) {
  const { id, kind, before, after } = change;
  if (!reversible.includes(kind)) return null;
  const button = (action, text) => {
    const onclick = async () => {
      await goBack(change, action);
      await loadNewer();
    };
    return el("button", { id: `${action}-${id}`, onclick }, text);
  };
  return el(
    "div",
    { class: "row" },
    before != null && button("undo", "Take back"),
    after != null && kind !== "name" && button("restore", "Restore"),
  );
}

function show(listed) {
  changes = listed;
  const row = (one) => [when(one.time), one.author, title(one), ...sides(one), buttons(one)];
  const headings = ["When", "Who", "What", "Before", "After", ""];
  fill(byId("changes"), table(headings, changes.map(row), "No such change."));
}

const getPage = (below) =>
  getNewest("/api/changes", { ...Object.fromEntries(new FormData(form)), below });

/** List the newest changes; with `below`, add the older ones that follow that id. */
async function load(below = null) {
  const page = await getPage(below);
  if (!page) return;
  show([...(below ? changes : []), ...page.changes]);
  byId("older").hidden = !page.more;
}

/** Add what has happened since, and keep the older pages that the person has opened. */
async function loadNewer() {
  const page = await getPage();
  const known = page?.changes.findIndex(({ id }) => id === changes[0]?.id);
  if (known < 0) await load();
  if (!(known > 0)) return;
  show([...page.changes.slice(0, known), ...changes]);
  markChanged(byId("changes"));
}

byId("older").addEventListener("click", () => load(changes.at(-1).id));
addEventListener("reconnected", loadNewer);
keepInAddress(form, () => load());
addOptions(
  form.elements.subject,
  (await get("/api/products")).products.map(({ name }) => name),
);
