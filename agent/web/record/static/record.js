// All that is known of one serial or one lot, laid out for paper.

import { address, get } from "../shared/api.js";
import { badge, byId, el, fill, table } from "../shared/dom.js";
import { count, percent, when } from "../shared/format.js";
import { facts } from "../common/board-facts.js";
import * as parts from "../common/board-parts.js";
import { comparison } from "../common/call-comparison.js";
import { describeSettings } from "../common/product-settings.js";

const MAX_CROPS = 8;
const { serial, lot } = Object.fromEntries(new URLSearchParams(location.search));

function view(board) {
  const href = parts.imageAddress(board, board.defects.length ? null : 900);
  const crop = ({ xyxy }) =>
    el("img", { class: "crop", alt: "", src: parts.cropAddress(board.id, xyxy, { v: board.uid }) });
  const crops = (title, boxes, draw) => {
    const more = boxes.length - MAX_CROPS;
    const pictures = boxes.slice(0, MAX_CROPS).map(draw);
    const row = el("div", { class: "row" }, pictures, more > 0 && `and ${more} more`);
    return boxes.length > 0 && el("div", {}, el("small", {}, title), row);
  };
  const pictures = board.has_image
    ? [
        parts.picture(board, href, board.labelled),
        crops("Called by the station, in red", board.defects, (_, n) => comparison(board, n, href)),
        crops("Labelled by a technician, in blue", board.labelled, crop),
      ]
    : el("p", { class: "empty" }, "No image is stored.");
  return el(
    "div",
    { class: "view" },
    el("div", { class: "stack" }, pictures),
    el("dl", { class: "facts" }, facts(board)),
  );
}

/** Badges that say whether a board had been tested before, and whether it was tested again. */
const retests = ({ retest, isRetested }) => [
  retest && [" ", badge("Retest")],
  isRetested && [" ", badge("Retested later")],
];

/** Set `isRetested` on each verdict that a later one of the same board follows. */
function markRetested(newestFirst) {
  const later = new Set();
  for (const [board] of newestFirst) {
    const key = JSON.stringify([board.product, board.serial.toLowerCase()]);
    board.isRetested = later.has(key);
    if (board.serial) later.add(key);
  }
}

function verdict(views) {
  const [board] = views;
  const heading = el(
    "div",
    { class: "row" },
    parts.verdictBadge(board.verdict),
    el("h1", {}, parts.boardName(board)),
    retests(board),
    parts.finding(board),
  );
  return el("section", { class: "card stack" }, heading, views.map(view));
}

function lotTotals(boards, totals) {
  const first = totals.first_passed + totals.first_failed;
  const overturned = (verdict, state) =>
    boards.filter((one) => one.verdict === verdict && one.finding?.state === state).length;
  const counts = {
    Passed: totals.passed,
    "Passed, but found defective": overturned("pass", "defective"),
    Failed: totals.failed,
    "Failed, but found good": overturned("fail", "good"),
    "Not inspected": totals.errors,
    "Crossed out": totals.skipped,
    "Retests among these": boards.filter((one) => one.retest).length,
  };
  const firstPass = `${percent(totals.first_passed / first)} of ${count(first)}`;
  return table(
    [...Object.keys(counts), "First-pass yield"],
    [[...Object.values(counts).map(count), firstPass]],
  );
}

function lotRow(board) {
  const href = address("/record", { serial: board.serial || board.source });
  const recipe = `${board.product}, version ${board.recipe_version ?? "–"}`;
  return [
    when(board.time),
    [el("a", { href }, parts.boardName(board)), retests(board)],
    [recipe, el("br"), el("code", {}, board.model)],
    [parts.verdictBadge(board.verdict), " ", parts.summary(board)],
    parts.finding(board),
  ];
}

function lotSummary(boards, totals) {
  const headings = ["Time", "Board", "Recipe and model", "Verdict", "Technician"];
  return [
    el("section", { id: "totals", class: "card" }, lotTotals(boards, totals)),
    el("section", { id: "boards", class: "card" }, table(headings, boards.map(lotRow))),
    el("h2", {}, "Each board that did not pass, or has a label"),
  ];
}

function recipe({ id, subject, author, time, after }) {
  const settings = Object.entries(describeSettings(after));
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
  // On a running line, new boards push earlier ones onto the next page, so some come twice.
  const [byUid, recipes] = [new Map(), new Map()];
  let page = { more: true };
  let totals;
  for (let offset = 0; page.more; offset += page.verdicts.length) {
    page = await get("/api/record", { serial, lot, offset });
    totals ??= page.totals;
    for (const views of page.verdicts) byUid.set(views[0].uid, views);
    for (const change of page.recipes) recipes.set(change.id, change);
  }
  markRetested(byUid.values());
  const verdicts = [...byUid.values()].reverse();
  const boards = verdicts.map(([board]) => board);
  const isNotable = (views) =>
    views[0].verdict !== "pass" || views.some(({ labels }) => labels.length);
  if (lot) byId("title").textContent = document.title = `Lot ${boards[0].lot}`; // as it is spelt
  fill(byId("summary"), lot && lotSummary(boards, totals));
  fill(byId("verdicts"), (lot ? verdicts.filter(isNotable) : verdicts).map(verdict));
  fill(byId("recipes"), [...recipes.values()].map(recipe));
} catch (error) {
  fill(byId("summary"), el("p", { class: "notice" }, error.message));
}
