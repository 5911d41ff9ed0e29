// The fleet's classifier: its names, and the last rounds of sums.

import { badge, byId, el, fill, table } from "../shared/dom.js";
import { count, when, words } from "../shared/format.js";
import { duration } from "./parts.js";
import { outcomeOf } from "./rounds.js";

export function showClassifier({ enabled, examples, phase, delay, rounds, waiting }) {
  const names = Object.entries(examples).map(([name, number]) => [words(name), count(number)]);
  let none = enabled ? "No site has shared a named fault yet." : "naming.enabled is false.";
  if (waiting) none = "The first names wait for approval.";
  fill(byId("classifier-names"), table(["Name", "Examples"], names, none));
  const headings = ["Round", "Opened", "Outcome"];
  fill(byId("classifier-rounds"), table(headings, rounds.map(roundRow), "No round of sums yet."));
  byId("classifier-state").textContent = phase ? `A round of sums is ${phase}…` : (delay ?? "");
}

function roundRow(round) {
  const leftOut = Object.entries(round.left_out).map(([site, why]) =>
    el("small", { class: "worse" }, `Without ${site}: ${why.replace(`${site}: `, "")}`),
  );
  return [
    el("b", {}, round.number),
    [when(round.opened), el("small", {}, `${round.trigger} · ${duration(round.ended - round.opened)}`)],
    [
      badge(outcomeOf(round), round.outcome === "released" ? "" : "warn"),
      el("small", {}, round.reason),
      leftOut,
    ],
  ];
}
