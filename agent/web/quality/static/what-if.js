// The table of what another threshold or sensitivity would have done to the reviewed boards.

import { byId, el, fill, table } from "../shared/dom.js";
import { count, percent, words } from "../shared/format.js";
import { options } from "../common/board-parts.js";
import { newestOnly } from "../common/newest-only.js";
import { rate } from "./rates.js";

const getNewest = newestOnly();

/** Show it for one view, and the period or lot in `filters`. */
export async function showWhatIf(filters) {
  const select = byId("what-if-label");
  const label = select.dataset.product === filters.product ? select.value : "";
  const found = await getNewest("/api/quality/what-if", { ...filters, label });
  if (!found) return;
  const isSensitivity = found.label === "unknown";
  const title = (name) => (name === "unknown" ? "Sensitivity" : `Threshold of ${words(name)}`);
  if (select.options.length !== found.labels.length || !label)
    fill(select, options(found.labels, title));
  [select.value, select.dataset.product] = [found.label, filters.product];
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
    "Counted as fedaoi qualify counts, from the scores on record.",
    "The other settings are as they are today, and nothing is changed.",
    found.left_out && `Left out, as good boards or copies: ${count(found.left_out)}.`,
    found.by_other_models &&
      `Judged by an earlier model, whose scores differ: ${count(found.by_other_models)}.`,
    found.note,
  ]
    .filter(Boolean)
    .join(" ");
}
