// All that is known of one picture, as Boards and the printed record list it.

import { el } from "../shared/dom.js";
import { when, words } from "../shared/format.js";
import { describeDefect, whereOn } from "./board-parts.js";

function labelLine({ author, time, boxes, decides, note, undo, undone }) {
  const none = decides ? "no defect" : "cleared some calls, and has not looked at the others";
  const found = boxes.map(({ label }) => words(label)).join(", ") || none;
  const said = `${author}, ${when(time)}: ${undo ? "undid the label before" : found}`;
  const text = note ? `${said} (${note})` : said;
  return el("div", {}, undone ? [el("s", {}, text), " undone"] : text);
}

/** A numbered line for each call. */
export const callLines = (defects) =>
  defects.map((box, index) => {
    const why = box.why && el("small", {}, ` ${box.why}`);
    return el("div", {}, `#${index + 1} ${describeDefect(box)}`, why);
  });

/** The terms and values of a description list. */
export function facts(board) {
  const thresholds = Object.entries(board.thresholds).map(
    ([name, value]) => `${words(name)} ${value.toFixed(2)}`,
  );
  const history = `/changes?${new URLSearchParams({ subject: board.recipe })}`;
  const version = board.recipe_version;
  const known = {
    Time: `${when(board.time)}${board.shadow ? ", in shadow mode" : ""}${board.retest ? ", a retest" : ""}`,
    Source: board.source + (board.frame_id ? `, frame ${board.frame_id}` : ""),
    Product: board.product && [
      board.product,
      version != null && [", ", el("a", { href: history }, `version ${version}`)],
    ],
    Lot:
      board.lot &&
      el("a", { href: `/record?${new URLSearchParams({ lot: board.lot })}` }, board.lot),
    Place: whereOn(board),
    Called: board.defects.length && callLines(board.defects),
    Cause: board.reason,
    "Anomaly score": board.anomaly_score?.toFixed(2),
    Model: board.model && `${board.model} at scale ${board.scale ?? "–"}, ${board.milliseconds} ms`,
    Classifier: board.classifier,
    Thresholds:
      thresholds.length > 12
        ? el(
            "details",
            {},
            el("summary", {}, `Of ${thresholds.length} classes`),
            thresholds.join(", "),
          )
        : thresholds.join(", "),
    Reference: board.reference,
    "Golden board": board.golden ?? "none",
    "SHA-256": board.image_sha256 && el("code", {}, board.image_sha256),
    Acknowledged:
      board.acknowledged && `${board.acknowledged.name}, ${when(board.acknowledged.time)}`,
    Labels: board.labels.length && board.labels.map(labelLine),
  };
  const rows = Object.entries(known).filter(([, value]) => value);
  return rows.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
}
