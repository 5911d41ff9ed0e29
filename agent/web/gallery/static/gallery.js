// The crops of one name with look-alikes together. Many are named or cleared in one action.

import { get, post } from "../shared/api.js";
import { badge, byId, el, fill } from "../shared/dom.js";
import { count, plural, words } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import { keepInAddress } from "../common/address-filters.js";
import { cropAddress } from "../common/board-parts.js";
import { askName } from "../common/name-dialog.js";
import { leftOut, standingOf } from "../common/name-standing.js";
import { takeKeys } from "../common/scanner.js";

const UNNAMED = ["unknown", "large_fault"].map((name) => ({
  name,
  state: "unnamed",
  formerly: [],
}));
const BADGES = { proposed: "New", sent: "Sent", declined: "Declined", taken: "On its way" };
const POLL_MILLISECONDS = 2000;

const form = byId("filters");
const chosen = new Set();
const tiles = new Map();
const done = [];
let vocabulary = { names: [] };
let classifier = { names: [] };
let older;
let latest;
let busy = false;

const author = () => localStorage.author ?? "";
const current = () =>
  [...UNNAMED, ...vocabulary.names].find(({ name }) => name === form.elements.name.value);

function go(name) {
  form.elements.name.value = name;
  form.elements.which.dispatchEvent(new Event("change", { bubbles: true }));
}

function showNames() {
  const wanted = byId("find").value.trim().toLowerCase();
  const button = ({ name, state, boards }) =>
    el(
      "button",
      { "aria-pressed": String(name === current()?.name), onclick: () => go(name) },
      el("span", { class: "grow" }, words(name)),
      BADGES[state] && badge(BADGES[state]),
      boards ? el("small", {}, count(boards)) : null,
    );
  const isNew = ({ state }) => state !== "class";
  const names = [...UNNAMED, ...vocabulary.names.toSorted((a, b) => isNew(b) - isNew(a))];
  fill(byId("names"), names.filter(({ name }) => words(name).includes(wanted)).map(button));
}

function naming(name) {
  const found = classifier.names.find((one) => one.name === name);
  if (!found) return "";
  const [state, reason] = standingOf(found, classifier);
  const tried = found.own > 1 ? ` Each left out: ${leftOut(found)}.` : "";
  return ` Naming: ${state.toLowerCase()}, with ${plural(found.examples, "example")}. ${reason}${tried}`;
}

function standing({ name, state, boards, formerly }) {
  const { mode, new_class_boards: needed } = vocabulary;
  const next = {
    alone: `It becomes a class of the detector once ${needed} boards have it.`,
    federated:
      "An admin here can send it to the fleet. Only the name is sent, and once it is accepted, sums over its examples.",
    off: "Learning is off on this station, so it does not train.",
  };
  const texts = {
    unnamed: "Unlike the good boards, and not named yet. These do not train.",
    class: "A class of the live model.",
    proposed: `A new name. ${next[mode]}`,
    sent: "Sent to the fleet, whose admin has yet to answer.",
    declined:
      "It was declined, so its boards do not train. Merge it into a class, or send it again.",
    taken: "It was taken up, and trains once the live model has its class.",
  };
  const labelled = boards == null ? "" : ` Labelled on ${plural(boards, "board")}.`;
  return (
    texts[state] +
    labelled +
    (formerly.length ? ` Formerly ${formerly.map(words).join(", ")}.` : "") +
    naming(name)
  );
}

function showName() {
  const name = current();
  byId("name").textContent = words(form.elements.name.value);
  byId("standing").textContent = name ? standing(name) : "No fault has this name now.";
  byId("rename").hidden = !name || name.state === "unnamed";
  const send = byId("send");
  if (!send) return;
  send.hidden =
    vocabulary.mode !== "federated" || !["proposed", "sent", "declined"].includes(name?.state);
  send.textContent = name?.state === "sent" ? "Stop sending" : "Send to the fleet";
}

function choose(items, on = items.some((item) => !chosen.has(item))) {
  for (const item of items) {
    chosen[on ? "add" : "delete"](item);
    tiles.get(item).setAttribute("aria-pressed", on);
  }
  byId("selected").textContent = `${count(chosen.size)} of ${count(tiles.size)} selected`;
  byId("clear").disabled = byId("give-name").disabled = !chosen.size;
  byId("undo").disabled = !done.length;
  byId("open").hidden = chosen.size !== 1;
  byId("open").href = `/label?board=${[...chosen][0]?.board}`;
}

function group(items) {
  for (const item of items) {
    const src = cropAddress(item.board, item.xyxy, { v: item.uid });
    const picture = el("img", { class: "crop", loading: "lazy", src, alt: "" });
    const caption = el("small", {}, item.labelled ? "" : "? ", item.title);
    const title = `${item.title}: ${item.labelled ? "labelled" : "a call that nobody has looked at"}`;
    tiles.set(
      item,
      el(
        "button",
        { "aria-pressed": "false", title, onclick: () => choose([item]) },
        picture,
        caption,
      ),
    );
  }
  const all = el("button", { onclick: () => choose(items) }, `Select these ${count(items.length)}`);
  return el(
    "section",
    {},
    items.length > 1 && all,
    el(
      "div",
      { class: "tiles" },
      items.map((item) => tiles.get(item)),
    ),
  );
}

async function load(before = null) {
  const filters = { ...Object.fromEntries(new FormData(form)), before };
  const asked = (latest = Promise.all([get("/api/names"), get("/api/gallery", filters)]));
  const [names, page] = await asked;
  if (asked !== latest) return;
  [vocabulary, older] = [names, page.older];
  chosen.clear();
  tiles.clear();
  showNames();
  showName();
  const none = el("p", { class: "empty" }, "There is none.");
  const problem = page.problem && el("p", { class: "notice" }, page.problem);
  fill(byId("groups"), problem, page.groups.length ? page.groups.map(group) : none);
  byId("older").hidden = !older;
  choose([]);
}

async function change(name) {
  const boxes = [...chosen].map(({ board, revision, index }) => ({ board, revision, index }));
  const result = await post("/api/gallery", { boxes, name, author: author() });
  if (result.saved.length)
    done.push(result.saved.map(({ board, revision }) => ({ board, revision })));
  fill(
    byId("refused"),
    result.refused.map((text) => el("div", {}, `Not changed: ${text}`)),
  );
  byId("refused").hidden = !result.refused.length;
  const waiting = result.saved.filter(({ partial }) => partial).length;
  const what = result.name
    ? `Named ${result.changed} ${words(result.name)}`
    : `Cleared ${result.changed}`;
  const rest = waiting ? ` Other calls still wait on ${plural(waiting, "board")}.` : "";
  toast(`${what}, on ${plural(result.saved.length, "board")}.${rest}`);
  await load();
}

const actions = {
  "select-all": () => choose([...tiles.keys()]),
  older: () => load(older),
  clear: () => change(null),
  async "give-name"() {
    const name = await askName(`Name ${plural(chosen.size, "fault")}`, { boxes: [...chosen] });
    if (name) await change(name);
  },
  async undo() {
    const labels = done.pop();
    try {
      const { undone } = await post("/api/labels/undo", { labels, author: author() });
      toast(`Undone on ${undone} of ${plural(labels.length, "board")}.`);
    } finally {
      await load();
    }
  },
  async rename() {
    const { name } = current();
    const to = await askName(`Rename ${words(name)}, or merge it into`);
    const merges = vocabulary.names.some((one) => one.name === to);
    if (!to || (merges && !confirm(`Merge ${words(name)} into ${words(to)}?`))) return;
    const { change: id } = await post("/api/names/rename", { name, to });
    go(to);
    toast(`${words(name)} is now ${words(to)}.`, false, async () => {
      await post(`/api/changes/${id}/restore?state=before`);
      go(name);
    });
  },
  async send() {
    const { name, state } = current();
    const sent = state !== "sent";
    if (
      sent &&
      !confirm(
        `Send the name “${words(name)}”? The fleet's admin and its broker see it, and every site will if it is accepted.`,
      )
    )
      return;
    await post("/api/names/propose", { name, sent });
    await load();
  },
};

for (const [id, action] of Object.entries(actions))
  byId(id)?.addEventListener("click", async () => {
    if (busy) return;
    busy = true;
    try {
      await action();
    } finally {
      busy = false;
    }
  });

const KEYS = { a: "select-all", t: "give-name", x: "clear", z: "undo" };
takeKeys(
  (key) => key in KEYS,
  ({ key, ctrlKey, metaKey, repeat }) =>
    ctrlKey || metaKey || repeat || byId(KEYS[key.toLowerCase()])?.click(),
);
byId("find").addEventListener("input", showNames);
addEventListener("reconnected", () => load());
keepInAddress(form, () => load());

async function followClassifier() {
  try {
    classifier = await get("/api/names/classifier");
    if (vocabulary.names.length) showName();
  } finally {
    setTimeout(followClassifier, POLL_MILLISECONDS);
  }
}
followClassifier();
