// All that is known of one picture, as Boards and the printed record list it.

import { get, post } from "../shared/api.js";
import { el, fill } from "../shared/dom.js";
import { when, words } from "../shared/format.js";
import { describeDefect, imageAddress, picture, verdictBadge, whereOn } from "./board-parts.js";

const POLL_MILLISECONDS = 500;

function labelLine({ author, time, boxes, note, undo }) {
  const found = boxes.map(({ label }) => words(label)).join(", ") || "good";
  return el(
    "div",
    {},
    `${author}, ${when(time)}: ${undo ? "undid the label before" : found}`,
    note && ` (${note})`,
  );
}

const found = (defects) =>
  defects.map((box, index) => el("div", {}, `#${index + 1} ${describeDefect(box)}`));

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
    Found: board.defects.length && found(board.defects),
    Cause: board.reason,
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

/** Two buttons, and under them what another inspection finds. */
export function reinspection(board) {
  const route = `/api/boards/${board.id}/reinspection`;
  const outcome = el("div", { class: "stack", role: "status" });

  async function run(recipe) {
    let status = { running: true };
    fill(outcome, "Inspecting. An earlier reference is first taught again, which takes a minute.");
    try {
      await post(`${route}?recipe=${recipe}`);
      while (status.running) {
        await new Promise((resume) => setTimeout(resume, POLL_MILLISECONDS));
        status = await get(route);
      }
    } catch (error) {
      status = { problem: error.message };
    }
    if (status.problem) return fill(outcome, el("p", { class: "notice" }, status.problem));
    const again = status.board;
    const used = ["reference", "classifier"].map((key) => again[key] && `, ${key} ${again[key]}`);
    const isGone = recipe === "then" && board.classifier && !again.classifier;
    const gone = isGone ? " The classifier of its day is no longer kept." : "";
    const about = `Model ${again.model}${used.join("")}.${gone} The record is unchanged.`;
    fill(
      outcome,
      el(
        "div",
        { class: "row" },
        verdictBadge(again.verdict),
        again.reason,
        el("small", {}, about),
      ),
      found(again.defects),
      again.defects.length > 0 &&
        el("div", { class: "well again" }, picture(again, imageAddress(board))),
    );
  }

  const button = (recipe, text) =>
    el("button", { type: "button", onclick: () => run(recipe) }, text);
  const buttons = [button("then", "With the recipe of its day"), button("now", "With today's")];
  return [el("div", { class: "row" }, el("h2", {}, "Inspect again"), buttons), outcome];
}
