// Yield, the classes and places of defects, and how often each model was wrong.

import { address, get } from "../shared/api.js";
import { barChart } from "../shared/charts.js";
import { byId, el, fill, table } from "../shared/dom.js";
import { count, percent, plural, words } from "../shared/format.js";
import { addOptions, keepInAddress } from "../common/address-filters.js";
import { newestOnly } from "../common/newest-only.js";
import { showDrift } from "./drift.js";
import { showHeat } from "./heat-map.js";
import { behind, rate } from "./rates.js";
import { showWhatIf } from "./what-if.js";
import { showYield } from "./yield-chart.js";

const getNewest = newestOnly();
const form = byId("filters");
const filters = () => Object.fromEntries(new FormData(form));
const total = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);

let products = [];

/** The heat map and the settings are those of one view. */
const ofView = () => ({ ...filters(), product: byId("view").value || filters().product });

async function refresh() {
  form.elements.hours.disabled = Boolean(form.elements.lot.value);
  showViews();
  showHeat(ofView());
  showWhatIf(ofView());
  showDrift(ofView());
  const quality = await getNewest("/api/quality", filters());
  if (!quality) return;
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

byId("heat-class").addEventListener("change", () => showHeat(ofView()));
byId("what-if-label").addEventListener("change", () => showWhatIf(ofView()));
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
