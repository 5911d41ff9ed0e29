// Small charts as SVG. Each returns an element that fills its container's width.

import { el, svg } from "./dom.js";

const HEIGHT = 230;
const MARGIN = { left: 50, right: 28, top: 12, bottom: 26 };

const spread = ([low, high], steps) =>
  Array.from({ length: steps + 1 }, (_, step) => low + ((high - low) * step) / steps);

/**
 * series: [{name, points: [{x, y, note}]}]. A y of null leaves a gap in the line.
 * options: {title, xRange, yRange, xLabel(x), yLabel(y), xTicks, width}.
 */
export function lineChart(series, { title, xRange, yRange, xLabel, yLabel, xTicks, width = 720 }) {
  const along = (value, [low, high]) => (value - low) / (high - low || 1);
  const x = (value) => MARGIN.left + along(value, xRange) * (width - MARGIN.left - MARGIN.right);
  const y = (value) =>
    HEIGHT - MARGIN.bottom - along(value, yRange) * (HEIGHT - MARGIN.top - MARGIN.bottom);

  const grid = spread(yRange, 4).map((value) => [
    svg("line", { class: "grid", x1: x(xRange[0]), x2: x(xRange[1]), y1: y(value), y2: y(value) }),
    svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, yLabel(value)),
  ]);
  const axis = (xTicks ?? spread(xRange, 4)).map((value) =>
    svg("text", { x: x(value), y: HEIGHT - 6, "text-anchor": "middle" }, xLabel(value)),
  );
  const lines = series.map(({ points }, index) => {
    const steps = points.map((point, at) => {
      if (point.y == null) return "";
      return `${points[at - 1]?.y == null ? "M" : "L"}${x(point.x)} ${y(point.y)}`;
    });
    const dots = points
      .filter((point) => point.y != null)
      .map((point) => {
        const note = point.note && svg("title", {}, point.note);
        return svg("circle", { cx: x(point.x), cy: y(point.y), r: 3 }, note);
      });
    return svg(
      "g",
      { class: `series series-${index % 6}` },
      svg("path", { d: steps.join("") }),
      dots,
    );
  });
  const legend = series.map(({ name }, index) =>
    el("span", { class: `series-${index % 6}` }, "● ", name),
  );
  const frame = { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": title };
  const plot = svg("svg", { ...frame, tabindex: 0 }, grid, axis, lines);
  return el(
    "div",
    { class: "chart" },
    plot,
    series.length > 1 && el("div", { class: "legend" }, legend),
    readout(plot),
  );
}

/** The note of the dot that is tapped, or reached by the arrow keys, since those cannot hover. */
function readout(plot) {
  const line = el("small", { role: "status" });
  const dots = [...plot.querySelectorAll("circle:has(title)")];
  let chosen = dots.length;
  function choose(index) {
    if (!dots[index]) return;
    dots.forEach((dot, at) => dot.classList.toggle("chosen", at === index));
    line.textContent = dots[(chosen = index)].textContent;
  }
  plot.addEventListener("click", (event) => {
    const gaps = dots
      .map((dot) => dot.getBoundingClientRect())
      .map(({ x, y, width }) => Math.hypot(x + width / 2 - event.x, y + width / 2 - event.y));
    choose(gaps.indexOf(Math.min(...gaps)));
  });
  plot.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) choose(Math.min(chosen + step, dots.length - 1));
  });
  return line;
}

/** rows: [{name, value, note}], drawn as bars against the largest. */
export function barChart(rows) {
  const largest = Math.max(...rows.map((row) => row.value));
  const cells = rows.map(({ name, value, note }) => {
    const bar = el("div", { class: "bar" });
    bar.style.width = `${(100 * value) / (largest || 1)}%`;
    return [el("span", {}, name), el("div", {}, bar), el("span", { class: "muted" }, note)];
  });
  return el("div", { class: "bars" }, cells);
}
