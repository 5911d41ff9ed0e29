// A change in words, whether it is on record or is about to be made.

import { el } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { describeSettings, unsetText } from "../common/product-settings.js";

const TITLES = {
  good_boards: "Good boards",
  active: "Product on the line",
  lot: "Lot",
  model: "Model",
  classifier: "Names in use, by classifier",
  shadow: "Shadow mode",
  name: "Name",
  proposal: "Proposal",
  proof: "Proof of a change",
  model_proof: "Proof of a model",
};
const describeProof = ({ outcome, model, caught, faulty, false_rejects: rejected, good }) =>
  `${outcome}, with model ${model}: ${caught} of ${faulty} faulty boards caught, ` +
  `${rejected} of ${good} good ones rejected`;
const VALUES = {
  proof: describeProof,
  model_proof: describeProof,
  lot: (lot) => lot || "no lot",
  shadow: ({ shadow }) => (shadow ? "on" : "off"),
  good_boards: (names, side) =>
    names.length > 0 && `${side ? "Added" : "Removed"}: ${names.join(", ")}`,
  classifier: (names) => names.map(words).join(", "),
  name: (names) =>
    Object.entries(names)
      .filter(([, to]) => to)
      .map((pair) => pair.map(words).join(" → "))
      .join(", "),
};

/** What a change is about. The id of a change to a product is that product's version. */
export function title({ id, kind, subject }) {
  if (kind === "product") return id ? `${subject}, version ${id}` : subject;
  return [TITLES[kind], subject].filter(Boolean).join(": ");
}

/** The value before and the value after. Of a product, only the settings that differ. */
export function sides({ kind, before, after }) {
  if (kind === "product") return productSides(before, after);
  const text = VALUES[kind] ?? String;
  return [before, after].map((value, side) => (value != null && text(value, side)) || "–");
}

function productSides(before, after) {
  if (!after) return ["", "Removed"];
  const [old, now] = [before ? describeSettings(before) : {}, describeSettings(after)];
  const differing = Object.keys({ ...old, ...now }).filter((name) => old[name] !== now[name]);
  const lines = (side) =>
    differing.map((name) => el("div", {}, `${name}: ${side[name] ?? unsetText(name)}`));
  return before ? [lines(old), lines(now)] : ["", ["Created", lines(now)]];
}
