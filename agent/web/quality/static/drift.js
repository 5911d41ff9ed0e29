// The control charts of light, focus, position and anomaly score.

import { lineChart } from "../shared/charts.js";
import { badge, byId, el, fill } from "../shared/dom.js";
import { percent, plural, when } from "../shared/format.js";
import { newestOnly } from "../common/newest-only.js";

const getNewest = newestOnly();
const CHART_WIDTH = 420;
const LABELS = {
  light: (level) => level.toFixed(0),
  centre_x: percent,
  centre_y: percent,
};

export async function showDrift(filters) {
  const found = await getNewest("/api/quality/drift", filters);
  if (!found) return;
  const { product, good_boards: good, charts } = found;
  const shown = charts.filter(({ points }) => points.length);
  byId("drift-title").textContent = `Drift · ${product}`;
  fill(
    byId("drift"),
    shown.map(controlChart),
    !shown.length && el("p", { class: "empty" }, "No boards in this period."),
  );
  byId("drift-note").textContent =
    "Each dot is a board, and the line is their moving average. " +
    (charts.some(({ centre }) => centre != null)
      ? `An alarm comes when it crosses a dashed limit, which ${plural(good, "good board")} set.`
      : "Teach this product from four or more good boards to get limits and an alarm.");
}

function controlChart({ name, title, alarm, lower, centre, upper, points }) {
  const label = LABELS[name] ?? ((value) => value.toPrecision(3));
  const end = Math.max(points.length - 1, 1);
  const level = (y) => [0, end].map((x) => ({ x, y }));
  const note = ({ time, value }) => `${when(time)}: ${label(value)}`;
  // The style sheet tells these by their order.
  const series = [
    points.map((point, x) => ({ x, y: point.value, note: note(point) })),
    points.map((point, x) => ({ x, y: point.average })),
    ...[centre, lower, upper].map(level),
  ];
  const values = series.flat().flatMap(({ y }) => y ?? []);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = (most - least || most) / 20;
  const chart = lineChart(
    series.map((one) => ({ points: one })),
    {
      title,
      xRange: [0, end],
      yRange: [least - margin, most + margin],
      xTicks: [...new Set([0.1, 0.5, 0.9].map((at) => Math.round(at * (points.length - 1))))],
      xLabel: (x) => when(points[x]?.time ?? points[0].time),
      yLabel: label,
      width: CHART_WIDTH,
    },
  );
  const warning = alarm && badge("▲ Drifting", "warn");
  const heading = el("div", { class: "row" }, el("b", {}, title), warning);
  return el("div", { "data-reading": name }, heading, chart, alarm && el("small", {}, alarm));
}
