// Yield, the classes and places of defects, and how often each model was wrong.

import { address, get } from "../shared/api.js";
import { barChart, lineChart } from "../shared/charts.js";
import { byId, el, fill, svg, table } from "../shared/dom.js";
import { bound, count, percent, plural, when, words } from "../shared/format.js";
import { addOptions, keepInAddress } from "../common/address-filters.js";
import { goldenAddress, imageAddress, loadImage, options } from "../common/board-parts.js";

const form = byId("filters");
const filters = () => Object.fromEntries(new FormData(form));
const total = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);

let products = [];

/** The heat map and the settings are those of one view. */
const ofView = () => ({ ...filters(), product: byId("view").value || filters().product });
const behind = ({ mistakes, boards, bound: upper }) =>
  `${count(mistakes)} of ${count(boards)}${boards ? `, at most ${bound(upper)}` : ""}`;
const rate = (one) => [
  el("b", {}, percent(one.mistakes / one.boards)),
  el("small", {}, ` ${behind(one)}`),
];

async function refresh() {
  form.elements.hours.disabled = Boolean(form.elements.lot.value);
  showViews();
  showHeat();
  showWhatIf();
  const quality = await get("/api/quality", filters());
  byId("export").href = address("/api/boards.csv", {
    since: quality.since,
    product: filters().product,
    lot: filters().lot,
  });
  showFigures(quality);
  showYield(quality);
  showPareto(quality.pareto);
  showRanking(
    "labelled",
    quality.labelled.map(({ label, defects }) => [words(label), defects]),
  );
  const partName = ({ product, designator }) =>
    filters().product ? designator : `${designator} · ${product}`;
  showRanking(
    "parts",
    quality.designators.map((row) => [partName(row), row.calls]),
  );
  showModels(quality);
}

function showRanking(id, rows) {
  byId(`${id}-card`).hidden = !rows.length;
  fill(byId(id), barChart(rows.map(([name, value]) => ({ name, value, note: count(value) }))));
}

function showViews() {
  const { product } = filters();
  const views = products.filter((one) => product && [one.name, one.view_of].includes(product));
  const select = byId("view");
  if (select.options.length === views.length && select.options[0]?.value === views[0]?.name) return;
  fill(
    select,
    views.map(({ name, view }) => el("option", { value: name }, view)),
  ).hidden = views.length < 2;
}

async function showWhatIf() {
  const select = byId("what-if-label");
  const label = select.dataset.product === ofView().product ? select.value : "";
  const found = await get("/api/quality/what-if", { ...ofView(), label });
  const isSensitivity = found.label === "unknown";
  const title = (name) => (name === "unknown" ? "Sensitivity" : `Threshold of ${words(name)}`);
  if (select.options.length !== found.labels.length || !label)
    fill(select, options(found.labels, title));
  [select.value, select.dataset.product] = [found.label, ofView().product];
  const rows = found.rows.map((row) => [
    [
      isSensitivity ? percent(row.setting) : row.setting,
      " ",
      row.in_use && el("span", { class: "badge" }, "In use"),
    ],
    rate(row.false_rejects),
    rate(row.escapes),
  ]);
  const { false_rejects: good, escapes: defective } = found.rows[0];
  const headings = [
    isSensitivity ? "Expected false rejects" : "Threshold",
    "Good boards stopped",
    "Defective boards passed",
  ];
  byId("what-if-title").textContent = `What another setting would have done · ${found.product}`;
  fill(
    byId("what-if"),
    table(
      headings,
      good.boards + defective.boards ? rows : [],
      "No board of this product and period has been labelled yet.",
    ),
  );
  byId("what-if-note").textContent = [
    "Counted as fedaoi qualify counts, from the scores on record; nothing is changed.",
    found.left_out && `Left out, as good boards or copies: ${count(found.left_out)}.`,
    found.by_other_models &&
      `Judged by an earlier model, whose scores differ: ${count(found.by_other_models)}.`,
    found.note,
  ]
    .filter(Boolean)
    .join(" ");
}

function showFigures({ over_time: slots, rates }) {
  const sum = (key) => total(slots, key);
  const figure = (name, value, note) =>
    el("div", { class: "card" }, el("h2", {}, name), el("b", {}, value), el("small", {}, note));
  const share = (name, one) => figure(name, percent(one.mistakes / one.boards), behind(one));
  fill(
    byId("figures"),
    figure(
      "First-pass yield",
      percent(sum("first_passed") / (sum("first_passed") + sum("first_failed"))),
      `of ${plural(sum("first_passed") + sum("first_failed"), "board")}`,
    ),
    figure("Boards", count(sum("passed") + sum("failed") + sum("errors"))),
    figure("Failed", count(sum("failed"))),
    figure("Not inspected", count(sum("errors"))),
    sum("skipped") > 0 && figure("Crossed out", count(sum("skipped"))),
    share("Rejects that were good", rates.false_rejects),
    share("Sampled passes that were not", rates.escapes),
  );
}

function showYield({ over_time: slots, since, until, step }) {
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

function showPareto(classes) {
  let running = 0;
  const rows = classes.map(({ label, calls }) => {
    running += calls;
    const note = `${count(calls)} · ${percent(running / total(classes, "calls"), 0)} cumulative`;
    return { name: words(label), value: calls, note };
  });
  fill(
    byId("pareto"),
    rows.length ? barChart(rows) : el("p", { class: "empty" }, "No defects in this period."),
  );
}

function showModels({ models, live_model: live }) {
  const rows = models.map((row) => [
    [el("code", {}, row.model), " ", row.model === live && el("span", { class: "badge" }, "Live")],
    count(row.reviewed),
    rate(row.rates.false_rejects),
    rate(row.rates.false_calls),
    rate(row.rates.escapes),
    count(row.missed),
  ]);
  const headings = [
    "Model",
    "Boards reviewed",
    "False rejects",
    "False calls",
    "Escapes",
    "Defects missed",
  ];
  fill(byId("models"), table(headings, rows, "No board of this period has been labelled yet."));
}

async function showHeat() {
  const heat = await get("/api/quality/heat", { ...ofView(), label: byId("heat-class").value });
  const href = heat.golden
    ? goldenAddress(heat.product, heat.golden)
    : heat.board && imageAddress(heat.board, 1280);
  const backdrop = href && (await loadImage(href));
  const [width, height] = backdrop ? [backdrop.naturalWidth, backdrop.naturalHeight] : [400, 300];
  const most = Math.max(1, ...heat.cells.map((cell) => cell.calls));
  const spots = heat.cells
    .sort((a, b) => a.calls - b.calls)
    .map(({ x, y, calls }) => {
      const strength = Math.sqrt(calls / most);
      const spot = {
        cx: ((x + 0.5) * width) / heat.grid,
        cy: ((y + 0.5) * height) / heat.grid,
        r: ((0.25 + 0.9 * strength) * Math.max(width, height)) / heat.grid,
        fill: `hsl(${55 - 55 * strength} 100% 55%)`,
        opacity: 0.45 + 0.45 * strength,
      };
      return svg("circle", spot, svg("title", {}, plural(calls, "call")));
    });
  const image = backdrop && svg("image", { href, width, height });
  fill(byId("heat"), svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" }, image, spots));
  const calls = total(heat.cells, "calls");
  byId("heat-title").textContent = `Where defects lie · ${heat.product}`;
  byId("heat-note").textContent = calls
    ? `${calls >= heat.limit ? "The newest " : ""}${plural(calls, "call")}. A larger, redder spot has more; the largest has ${count(most)}.`
    : "No calls in this period.";
}

byId("heat-class").addEventListener("change", showHeat);
byId("what-if-label").addEventListener("change", showWhatIf);
byId("view").addEventListener("change", refresh);
addEventListener("reconnected", refresh);
setInterval(refresh, 15_000);
keepInAddress(form, refresh);

const listed = await get("/api/products");
products = listed.products;
addOptions(
  form.elements.product,
  products.filter((one) => !one.view_of).map(({ name }) => name),
);
addOptions(byId("heat-class"), listed.classes, words);
showViews();
