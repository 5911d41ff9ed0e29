// The crops of one name with look-alikes together. Many are named or cleared in one action.

import { get, post } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { byId, el, fill } from "../shared/dom.js";
import { plural, words } from "../shared/format.js";
import { isTooSoon, markChanged } from "../shared/on-screen.js";
import { toast } from "../shared/shell.js";
import { keepInAddress } from "../common/address-filters.js";
import { askName } from "../common/name-dialog.js";
import { takeKeys } from "../common/scanner.js";
import { UndoHistory, labelsStep } from "../common/undo-history.js";
import { current, go, isInUse, showNames } from "./names.js";
import { choose, chosen, moveFocus, showTiles } from "./tiles.js";

const KEYS = { a: "select-all", o: "open", t: "give-name", x: "clear", z: "undo" };

const form = byId("filters");
const done = new UndoHistory();
let page = { before: null, older: null }; // the times at which this page and the next begin
let latest;
let busy = false;
let unanswered = null; // an action whose reply was lost, and which may have been carried out

function showLastStep() {
  byId("last-step").textContent = byId("last-step").title = done.last?.text ?? "";
  byId("undo").disabled = !done.last;
}

function record(step) {
  done.add(step);
  showLastStep();
}

async function load(before = page.before) {
  const filters = { ...Object.fromEntries(new FormData(form)), before };
  const asked = (latest = Promise.all([get("/api/names"), get("/api/gallery", filters)]));
  const [names, found] = await asked;
  if (asked !== latest) return;
  if (before && !found.groups.flat().length) return load(null);
  if (before !== page.before) byId("groups").scrollTop = 0;
  page = { before, older: found.older };
  showNames(names);
  showTiles(found);
  byId("older").hidden = !page.older;
  byId("newest").hidden = !page.before;
}

/** Give the selected boxes a name, or with null clear them. */
async function change(items, name) {
  const boxes = items.map(({ board, revision, index }) => ({ board, revision, index }));
  const summary = (faults, boards) =>
    `${name ? `Named ${faults} ${words(name)}` : `Cleared ${faults}`}, on ${plural(boards, "board")}.`;
  let result;
  try {
    result = await post("/api/gallery", { boxes, name });
  } catch (error) {
    if (!error.status) unanswered = { boxes, summary };
    throw error;
  }
  const { changed, saved, refused } = result;
  const text = summary(changed, saved.length);
  if (saved.length) record(labelsStep(text, saved));
  const reasons = refused.map((reason) => el("div", {}, `Not changed: ${reason}`));
  fill(byId("refused"), reasons).hidden = !refused.length;
  const waiting = saved.filter(({ partial }) => partial).length;
  toast(text + (waiting ? ` Other calls still wait on ${plural(waiting, "board")}.` : ""));
  await load();
}

/** Ask what became of an action whose reply was lost, so that Undo takes back the right one. */
async function recoverUnanswered() {
  if (!unanswered) return;
  const { boxes, summary } = unanswered;
  const bases = new Map(boxes.map(({ board, revision }) => [board, { board, revision }]));
  const { saved } = await post("/api/labels/saved-over", { labels: [...bases.values()] });
  if (!unanswered) return;
  unanswered = null;
  const changed = boxes.filter((box) => saved.some(({ board }) => board === box.board));
  if (saved.length) record(labelsStep(summary(changed.length, saved.length), saved));
  else toast("The last action was not saved, as there was no connection.", true);
}

const actions = {
  "select-all": () => choose(),
  older: () => load(page.older),
  newest: () => load(null),
  open() {
    const [{ board, index }] = chosen;
    location.assign(`/label?board=${board}&box=${index}`);
  },
  clear: () => change([...chosen], null),
  async "give-name"() {
    const boxes = [...chosen];
    const name = await askName(`Name ${plural(boxes.length, "fault")}`, { boxes });
    if (name) await change(boxes, name);
  },
  async undo() {
    const { text, body, renamed } = done.last;
    try {
      const { undone } = (await done.undo()) ?? {};
      const kept = renamed ? 0 : body.labels.length - undone;
      const but = kept ? ` Left as they are: ${plural(kept, "board")} labelled again since.` : "";
      toast(`Undone: ${text}${but}`);
    } finally {
      markChanged(byId("undo"));
      showLastStep();
    }
    await (renamed ? go(renamed) : load());
  },
  async rename() {
    const { name } = current();
    const to = await askName(`Rename ${words(name)}, or merge it into`, { renaming: name });
    if (!to) return;
    if (isInUse(to) && !(await ask(`Merge ${words(name)} into ${words(to)}?`, "Merge"))) return;
    const text = `${isInUse(to) ? "Merged" : "Renamed"} ${words(name)} ${isInUse(to) ? "into" : "to"} ${words(to)}.`;
    const { change: id } = await post("/api/names/rename", { name, to });
    record({ text, route: `/api/changes/${id}/undo`, renamed: name });
    toast(text);
    go(to);
  },
  async send() {
    const { name, state } = current();
    const sent = state !== "sent";
    const question = `Send the name “${words(name)}”? The fleet's admin and its broker see it, and every site will if it is accepted.`;
    if (sent && !(await ask(question, "Send"))) return;
    await post("/api/names/propose", { name, sent });
    await load();
  },
};

async function perform(id) {
  if (busy) return;
  busy = true;
  document.body.setAttribute("aria-busy", "true");
  try {
    await recoverUnanswered();
    await actions[id]();
  } finally {
    busy = false;
    document.body.removeAttribute("aria-busy");
  }
}

for (const id of Object.keys(actions)) byId(id)?.addEventListener("click", () => perform(id));
takeKeys({
  isCommand: (key) => key.toLowerCase() in KEYS,
  isLasting: (key) => "oxz".includes(key.toLowerCase()),
  perform(event) {
    if (event.ctrlKey && event.key !== "z") return;
    if (event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    moveFocus(event);
    const button = byId(KEYS[event.key.toLowerCase()]);
    const subject = button?.id === "select-all" ? byId("groups") : button;
    if (button && !button.disabled && !event.repeat && !isTooSoon(event, subject))
      perform(button.id);
  },
});
addEventListener("reconnected", async () => {
  await recoverUnanswered();
  await load();
});
// Back from Label may bring the page out of the browser's cache, as it was before the visit.
addEventListener("pageshow", ({ persisted }) => persisted && load());
keepInAddress(form, () => {
  choose([...chosen], false);
  byId("refused").hidden = true;
  return load(null);
});
showLastStep();
