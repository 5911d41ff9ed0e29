// Gallery's list of names, and how the chosen one stands.

import { get } from "../shared/api.js";
import { badge, byId, el, fill } from "../shared/dom.js";
import { count, plural, words } from "../shared/format.js";
import { leftOut, standingOf } from "../common/name-standing.js";

const UNNAMED = ["unknown", "large_fault"].map((name) => ({
  name,
  state: "unnamed",
  formerly: [],
}));
const BADGES = { proposed: "New", sent: "Sent", declined: "Declined", taken: "On its way" };
const POLL_MILLISECONDS = 2000;

const form = byId("filters");
let vocabulary = { names: [] };
let classifier = { names: [] };

export const isInUse = (name) => vocabulary.names.some((one) => one.name === name);
export const current = () =>
  [...UNNAMED, ...vocabulary.names].find(({ name }) => name === form.elements.name.value);

/** Show another name's crops. */
export function go(name) {
  form.elements.name.value = name;
  form.elements.which.dispatchEvent(new Event("change", { bubbles: true }));
}

function listNames() {
  const wanted = byId("find").value.trim().normalize("NFKC").toLowerCase();
  const button = ({ name, state, boards }) =>
    el(
      "button",
      { value: name, "aria-pressed": String(name === current()?.name), onclick: () => go(name) },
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

/** Show what `/api/names` answered. */
export function showNames(found) {
  vocabulary = found;
  listNames();
  showName();
}

async function followClassifier() {
  try {
    classifier = await get("/api/names/classifier");
    if (vocabulary.names.length) showName();
  } finally {
    setTimeout(followClassifier, POLL_MILLISECONDS);
  }
}

byId("find").addEventListener("input", listNames);
followClassifier();
