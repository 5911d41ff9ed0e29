// How one of the classifier's names stands, in words.

import { count, words } from "../shared/format.js";

/** A short state, and the reason for it. */
export function standingOf({ name, state, examples, mistaken }, classifier) {
  if (state === "too_few")
    return ["Not yet", `It needs ${count(classifier.least_examples - examples)} more.`];
  if (state === "held_back") {
    const other = words(Object.entries(mistaken).sort((a, b) => b[1] - a[1])[0][0]);
    return ["Held back", `Its examples look like ${other}. Correct them, or merge the two names.`];
  }
  return [classifier.on_the_line.includes(name) ? "In use" : "Waiting", ""];
}

/** What this station's examples of it are called, when each in turn has not been learnt. */
export function leftOut({ own, right, mistaken }) {
  const others = Object.entries(mistaken);
  const unknown = others.reduce((rest, [, number]) => rest - number, own - right);
  const wrong = [...others, ["unknown", unknown]].filter(([, number]) => number);
  const parts = wrong.map(([name, number]) => `${count(number)} ${words(name)}`);
  return own ? [`${count(right)} of ${count(own)} right`, ...parts].join(", ") : "";
}
