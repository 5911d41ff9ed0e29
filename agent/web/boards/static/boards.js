// Searching the stored boards, and everything known about one of them.

import { address, get } from "../shared/api.js";
import { byId, el, fill, table } from "../shared/dom.js";
import { count, when, words } from "../shared/format.js";
import { addOptions, keepInAddress } from "../common/address-filters.js";
import { facts } from "../common/board-facts.js";
import * as parts from "../common/board-parts.js";
import { newestOnly } from "../common/newest-only.js";
import { takeScans } from "../common/scanner.js";
import { reinspection } from "./reinspection.js";

const PAGE = 50;
const form = byId("search");
const getNewest = newestOnly();
let offset = 0;

function filters() {
  const values = Object.fromEntries(new FormData(form));
  for (const key of ["since", "until"]) values[key] &&= new Date(values[key]).getTime() / 1000;
  return values;
}

async function search(from = 0) {
  showRecordLink();
  byId("export").href = address("/api/boards.csv", filters());
  const page = await getNewest("/api/boards", { ...filters(), limit: PAGE, offset: from });
  if (!page) return;
  const { boards, more } = page;
  offset = from;
  const rows = boards.map((board) => [
    when(board.time),
    el("button", { class: "link", onclick: () => open(board.id) }, parts.boardName(board)),
    [board.product, board.lot && el("small", {}, ` · ${board.lot}`)],
    [parts.verdictBadge(board.verdict), board.retest && el("small", {}, " retest")],
    parts.summary(board),
    parts.finding(board),
    el("code", {}, board.model),
  ]);
  const headings = ["Time", "Board", "Product", "Verdict", "Called", "Technician", "Model"];
  fill(byId("results"), table(headings, rows, "No board matches."));
  byId("range").textContent = rows.length
    ? `${count(from + 1)} to ${count(from + rows.length)}`
    : "";
  byId("earlier").disabled = from === 0;
  byId("later").disabled = !more;
}

async function showDetail(id) {
  const board = await get(`/api/boards/${id}`);
  if (id !== wantedBoard()) return; // another was opened or scanned meanwhile
  fill(
    byId("detail-heading"),
    parts.verdictBadge(board.verdict),
    el("h1", {}, parts.boardName(board)),
    parts.finding(board),
  );
  const labelled = board.labels[0]?.boxes;
  const missing = el("p", { class: "empty" }, "No image is stored.");
  fill(
    byId("detail-picture"),
    board.has_image ? parts.picture(board, parts.imageAddress(board), labelled) : missing,
  );
  const review = byId("review");
  if (review) Object.assign(review, { hidden: !board.has_image, href: `/label?board=${id}` });
  const record = new URLSearchParams({ serial: board.serial || board.source });
  byId("record").href = `/record?${record}`;
  const view = (one) =>
    el(
      "button",
      { type: "button", "aria-pressed": String(one.id === id), onclick: () => open(one.id) },
      one.view,
      parts.verdictBadge(one.verdict),
    );
  fill(byId("views"), board.views.map(view));
  fill(byId("facts"), facts(board));
  fill(byId("again"), review && board.has_image && reinspection(board));
  if (!byId("detail").open) byId("detail").showModal();
}

function showRecordLink() {
  const { lot } = filters();
  Object.assign(byId("lot-record"), { hidden: !lot, href: address("/record", { lot }) });
}

const wantedBoard = () => Number(new URLSearchParams(location.search).get("board"));
const remember = keepInAddress(form, () => {
  search();
  if (wantedBoard()) showDetail(wantedBoard());
  else byId("detail").close();
});

function open(id) {
  remember({ board: id }, wantedBoard() > 0);
  return showDetail(id);
}

takeScans((id, serial) => {
  form.elements.serial.value = serial;
  return Promise.all([open(id), search()]);
});
byId("detail").addEventListener("close", () => {
  if (byId("detail").open) return;
  remember({}, true);
  // The browser gives the focus back to the row that was opened; after a scan there is none.
  if (!byId("results").contains(document.activeElement)) form.elements.serial.select();
});
form.elements.serial.addEventListener(
  "keydown",
  ({ key, target }) => key === "Enter" && target.select(),
);
byId("earlier").addEventListener("click", () => search(offset - PAGE));
byId("later").addEventListener("click", () => search(offset + PAGE));
addEventListener("reconnected", () => search(offset));

const { products, classes } = await get("/api/products");
addOptions(
  form.elements.product,
  products.filter((one) => !one.view_of).map(({ name }) => name),
);
addOptions(form.elements.label, classes, words);
