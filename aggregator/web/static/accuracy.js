// Accuracy over rounds, for any site and class, or for each of them side by side.

import { lineChart } from "../shared/charts.js";
import { byId, el, fill } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { own, score } from "./parts.js";

const [ALL, EACH] = [" all", " each"]; // no site or class has a space in its name
const [siteChoice, classChoice] = [byId("chart-site"), byId("chart-class")];
let judged = [];
let names = { sites: [], classes: [] };

export function showAccuracy(rounds) {
  judged = rounds.filter((round) => round.pooled?.candidate_map50 != null).reverse();
  const keys = (pick) => [...new Set(judged.flatMap((round) => Object.keys(pick(round))))].sort();
  names = { sites: keys((round) => round.accuracy), classes: keys((round) => round.pooled.defects) };
  offer(siteChoice, "All sites together", "Each site", names.sites, String);
  offer(classChoice, "All classes together", "Each class", names.classes, words);
  draw();
}

function offer(select, all, each, values, label) {
  if (select.dataset.offers === values.join()) return; // refilling would close an open list
  select.dataset.offers = values.join();
  const chosen = select.value;
  const choices = [[ALL, all], [EACH, each], ...values.map((value) => [value, label(value)])];
  fill(select, choices.map(([value, text]) => el("option", { value, selected: value === chosen }, text)));
}

function line(name, site, label, model) {
  const points = judged.map((round) => {
    const scores = site === ALL ? round.pooled : own(round.accuracy, site);
    const y = label === ALL ? scores?.[`${model}_map50`] : own(scores?.[model], label);
    return { x: round.number, y, note: `${name}, round ${round.number}: ${score(y)}` };
  });
  return { name, points };
}

function chosenLines() {
  const [site, label] = [siteChoice.value, classChoice.value];
  if (site === EACH) return names.sites.map((each) => line(each, each, label, "candidate"));
  if (label === EACH) return names.classes.map((each) => line(words(each), site, each, "candidate"));
  return [line("Candidate", site, label, "candidate"), line("Release", site, label, "release")];
}

/** Four round steps, as small as will hold every score. */
function rangeOf(scores) {
  const [lowest, highest] = [100 * Math.min(1, ...scores), 100 * Math.max(0, ...scores)];
  for (const step of [2, 5, 10, 20]) {
    const floor = Math.min(step * Math.floor(lowest / step), 100 - 4 * step);
    if (highest <= floor + 4 * step) return [floor / 100, (floor + 4 * step) / 100];
  }
  return [0, 1];
}

function draw() {
  siteChoice.hidden = classChoice.hidden = !judged.length;
  if (!judged.length) {
    fill(byId("chart"), el("p", { class: "empty" }, "Scores appear once a round has been judged."));
    return;
  }
  const lines = chosenLines();
  const numbers = judged.map((round) => round.number);
  const width = byId("chart").clientWidth;
  const every = Math.ceil((90 * numbers.length) / width);
  const chart = lineChart(lines, {
    title: "Accuracy",
    xRange: [numbers[0] - 0.25, numbers.at(-1) + 0.25],
    yRange: rangeOf(lines.flatMap(({ points }) => points.map(({ y }) => y).filter((y) => y != null))),
    xTicks: numbers.filter((_, index) => index % every === 0),
    xLabel: (number) => `Round ${number}`,
    yLabel: (value) => value.toFixed(2),
    width,
  });
  fill(byId("chart"), chart);
}

for (const [changed, other] of [[siteChoice, classChoice], [classChoice, siteChoice]]) {
  changed.addEventListener("change", () => {
    if (changed.value === EACH && other.value === EACH) other.value = ALL;
    draw();
  });
}
addEventListener("resize", draw);
