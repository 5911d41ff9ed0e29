// Searching the stored boards, and everything known about one of them.

import { address, get } from "../shared/api.js";
import { byId, el, fill, table } from "../shared/dom.js";
import { count, plural, when, words } from "../shared/format.js";
import * as parts from "./board-parts.js";

const PAGE = 50;
const form = byId("search");
let offset = 0;
let latestSearch;

function filters() {
  const values = Object.fromEntries(new FormData(form));
  for (const key of ["since", "until"]) values[key] &&= new Date(values[key]).getTime() / 1000;
  return values;
}

async function search(from = 0) {
  byId("export").href = address("/api/boards.csv", filters());
  const asked = (latestSearch = get("/api/boards", { ...filters(), limit: PAGE, offset: from }));
  const { boards, more } = await asked;
  if (asked !== latestSearch) return;
  offset = from;
  const rows = boards.map((board) => [
    when(board.time),
    el("button", { class: "link", onclick: () => showDetail(board.id) }, parts.boardName(board)),
    board.product,
    parts.verdictBadge(board.verdict),
    parts.summary(board),
    el("code", {}, board.model),
    board.labelled_by,
  ]);
  const headings = ["Time", "Board", "Product", "Verdict", "Found", "Model", "Labelled by"];
  fill(byId("results"), table(headings, rows, "No board matches."));
  byId("range").textContent = rows.length
    ? `${count(from + 1)} to ${count(from + rows.length)}`
    : "";
  byId("earlier").disabled = from === 0;
  byId("later").disabled = !more;
}

async function showDetail(id) {
  const board = await get(`/api/boards/${id}`);
  fill(
    byId("detail-heading"),
    parts.verdictBadge(board.verdict),
    el("h1", {}, parts.boardName(board)),
  );
  const missing = el("p", { class: "empty" }, "No image is stored.");
  fill(
    byId("detail-picture"),
    board.has_image ? parts.picture(board, parts.imageAddress(board)) : missing,
  );
  const review = byId("review");
  if (review) Object.assign(review, { hidden: !board.has_image, href: `/label?board=${id}` });
  const labelLine = ({ author, time, boxes, note }) =>
    el(
      "div",
      {},
      `${author}, ${when(time)}: ${plural(boxes.length, "defect")}`,
      note && ` (${note})`,
    );
  const thresholds = Object.entries(board.thresholds);
  const facts = {
    Time: `${when(board.time)}${board.shadow ? ", in shadow mode" : ""}`,
    Source: board.source,
    Product: board.product,
    Found: board.defects.map((box, index) => `#${index + 1} ${words(box.label)}`).join(", "),
    Cause: board.reason,
    Model: board.model && `${board.model} at scale ${board.scale ?? "–"}, ${board.milliseconds} ms`,
    Thresholds: thresholds.map(([name, value]) => `${words(name)} ${value.toFixed(2)}`).join(", "),
    Reference: board.reference,
    "Golden board": board.golden ?? "none",
    Acknowledged:
      board.acknowledged && `${board.acknowledged.name}, ${when(board.acknowledged.time)}`,
    Labels: board.labels.length && board.labels.map(labelLine),
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  fill(
    byId("facts"),
    known.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]),
  );
  byId("detail").showModal();
}

// A hand scanner ends with Enter, and its next code should replace this one.
form.elements.serial.addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter") target.select();
});
form.addEventListener("change", ({ target }) => target.name !== "serial" && search());
form.elements.serial.addEventListener("input", () => search());
byId("earlier").addEventListener("click", () => search(offset - PAGE));
byId("later").addEventListener("click", () => search(offset + PAGE));
addEventListener("reconnected", () => search(offset));

search();
const { products, classes } = await get("/api/products");
form.elements.product.append(...parts.options(products.map(({ name }) => name)));
form.elements.label.append(...parts.options(classes, words));
