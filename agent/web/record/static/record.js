// All that is known of one serial or one lot, laid out for paper.

import { address, get } from "../shared/api.js";
import { byId, el, fill, table } from "../shared/dom.js";
import { count, percent, when } from "../shared/format.js";
import { facts } from "../common/board-facts.js";
import * as parts from "../common/board-parts.js";
import { describeSettings } from "../common/product-settings.js";

const MAX_CROPS = 8;
const { serial, lot } = Object.fromEntries(new URLSearchParams(location.search));

function view(board) {
  const href = parts.imageAddress(board, 900);
  const crop = ({ xyxy }) =>
    el("img", { class: "crop", alt: "", src: parts.cropAddress(board.id, xyxy, { v: board.uid }) });
  const pictures = board.has_image
    ? [
        parts.picture(board, href),
        el("div", { class: "row" }, board.defects.slice(0, MAX_CROPS).map(crop)),
      ]
    : el("p", { class: "empty" }, "No image is stored.");
  return el(
    "div",
    { class: "view" },
    el("div", { class: "stack" }, pictures),
    el("dl", { class: "facts" }, facts(board)),
  );
}

function verdict(views) {
  const [board] = views;
  const heading = el(
    "div",
    { class: "row" },
    parts.verdictBadge(board.verdict),
    el("h1", {}, parts.boardName(board)),
  );
  return el("section", { class: "card stack" }, heading, views.map(view));
}

function lotSummary(verdicts, totals) {
  const first = totals.first_passed + totals.first_failed;
  const counts = [totals.passed, totals.failed, totals.errors, totals.skipped].map(count);
  const yieldOf = `${percent(totals.first_passed / first)} of ${count(first)}`;
  const row = (views) => {
    const [board] = views;
    const link = el(
      "a",
      { href: address("/record", { serial: board.serial || board.source }) },
      parts.boardName(board),
    );
    const authors = new Set(views.flatMap(({ labels }) => labels.map(({ author }) => author)));
    const recipe = `${board.product}, version ${board.recipe_version ?? "–"}`;
    return [
      when(board.time),
      link,
      parts.verdictBadge(board.verdict),
      parts.summary(board),
      [...authors].join(", "),
      recipe,
      el("code", {}, board.model),
    ];
  };
  return [
    el(
      "section",
      { class: "card" },
      table(
        ["Passed", "Failed", "Not inspected", "Crossed out", "First-pass yield"],
        [[...counts, yieldOf]],
      ),
    ),
    el(
      "section",
      { class: "card" },
      table(
        ["Time", "Board", "Verdict", "Found", "Labelled by", "Recipe", "Model"],
        verdicts.map(row),
      ),
    ),
    el("h2", {}, "Each board that did not pass, or has a label"),
  ];
}

function recipe({ id, subject, author, time, after }) {
  const settings = Object.entries(describeSettings(after)).filter(([, value]) => value);
  return el(
    "section",
    { class: "card stack" },
    el("h2", {}, `${subject}, version ${id}: ${author}, ${when(time)}`),
    el(
      "dl",
      { class: "facts" },
      settings.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
    ),
    !settings.length && "The model's own settings.",
  );
}

byId("title").textContent = document.title = lot ? `Lot ${lot}` : `Serial ${serial ?? ""}`;
byId("printed").textContent =
  `As of ${new Date().toLocaleString([], { dateStyle: "long", timeStyle: "long" })}.`;
byId("print").addEventListener("click", () => print());
try {
  const [verdicts, recipes] = [[], new Map()];
  let page = { more: true };
  while (page.more) {
    page = await get("/api/record", { serial, lot, offset: verdicts.length });
    verdicts.push(...page.verdicts);
    for (const change of page.recipes) recipes.set(change.id, change);
  }
  verdicts.reverse();
  const isNotable = (views) =>
    views[0].verdict !== "pass" || views.some(({ labels }) => labels.length);
  fill(byId("summary"), lot && lotSummary(verdicts, page.totals));
  fill(byId("verdicts"), (lot ? verdicts.filter(isNotable) : verdicts).map(verdict));
  fill(byId("recipes"), [...recipes.values()].map(recipe));
} catch (error) {
  fill(byId("summary"), el("p", { class: "notice" }, error.message));
}
