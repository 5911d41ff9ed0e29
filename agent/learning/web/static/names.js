// The classifier's names: how many examples each has, whether it is in use, and how well it does.

import { badge, byId, el, fill, table } from "../shared/dom.js";
import { count, plural, words } from "../shared/format.js";
import { leftOut, standingOf } from "../common/name-standing.js";

export function showNames(classifier, approve) {
  const { names, waits, losing, problem, pending, unusable, why_unusable: why, live } = classifier;
  const row = (one) => {
    const [state, reason] = standingOf(one, classifier);
    return [
      el("a", { href: `/gallery?${new URLSearchParams({ name: one.name })}` }, words(one.name)),
      count(one.examples) + (one.own < one.examples ? `, ${count(one.own)} from here` : ""),
      [badge(state, one.state === "held_back" ? "warn" : ""), " ", el("small", {}, reason)],
      leftOut(one) || "–",
    ];
  };
  fill(
    byId("names"),
    table(
      ["Name", "Examples", "Standing", "Each example left out"],
      names.map(row),
      `No fault has been named yet. A name is used once it has ${classifier.least_examples} examples.`,
    ),
  );
  fill(byId("classifier"), live && ["Classifier ", el("code", {}, live)]);
  const cause = losing.length
    ? `a known fault of ${losing.join(", ")} would escape. Products shows the boards`
    : "changes here need approval";
  const held = `The labels give a new classifier. It waits, as ${cause}.`;
  fill(
    byId("names-notes"),
    problem && el("p", { class: "notice" }, problem),
    waits &&
      el(
        "div",
        { class: "notice row" },
        el("span", { class: "grow" }, held),
        approve && el("button", { class: "primary", onclick: approve }, "Use these names"),
      ),
    pending > 0 && el("small", {}, `${plural(pending, "labelled board")} still to look at.`),
    unusable > 0 && el("small", {}, `${plural(unusable, "board")} gave no example, such as ${why}`),
  );
}
