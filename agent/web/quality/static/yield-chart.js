// First-pass yield over time.

import { lineChart } from "../shared/charts.js";
import { byId, el, fill } from "../shared/dom.js";
import { percent, plural, when } from "../shared/format.js";

/** Draw the chart from the answer of /api/quality. */
export function showYield({ over_time: slots, since, until, step }) {
  const byTime = new Map(slots.map((slot) => [slot.time, slot]));
  const points = [];
  for (let x = since; x <= until; x += step) {
    const { first_passed: passed = 0, first_failed: failed = 0 } = byTime.get(x) ?? {};
    const y = passed + failed ? passed / (passed + failed) : null;
    points.push({ x, y, note: `${when(x)}: ${percent(y)} of ${plural(passed + failed, "board")}` });
  }
  const worst = Math.min(1, ...points.map(({ y }) => y ?? 1));
  const floor = [0.96, 0.8, 0.6, 0.2, 0].find((level) => level <= worst);
  const format =
    until - since > 2 * 86400
      ? { month: "short", day: "numeric" }
      : { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const chart = lineChart([{ name: "Yield", points }], {
    title: "First-pass yield",
    xRange: [since, until],
    yRange: [floor, 1],
    xTicks: roundTimes(since, until),
    xLabel: (seconds) => new Date(1000 * seconds).toLocaleString([], format),
    yLabel: (share) => percent(share, 0),
    width: byId("yield").clientWidth,
  });
  fill(
    byId("yield"),
    slots.length ? chart : el("p", { class: "empty" }, "No boards in this period."),
  );
}

/** Four to eight moments that are round on the local clock. */
function roundTimes(since, until) {
  const minutes = [15, 120, 240, 1440, 7200, 21600, 525600].find(
    (gap) => until - since < 480 * gap,
  );
  const [gap, zone] = [60 * minutes, 60 * new Date().getTimezoneOffset()];
  const first = Math.ceil((since - zone) / gap) * gap + zone;
  return Array.from({ length: Math.floor((until - first) / gap) + 1 }, (_, n) => first + n * gap);
}
