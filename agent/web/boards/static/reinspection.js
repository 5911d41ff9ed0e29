// Inspecting a stored board again, from its dialog on Boards.

import { get, post } from "../shared/api.js";
import { el, fill } from "../shared/dom.js";
import { callLines } from "../common/board-facts.js";
import { imageAddress, picture, verdictBadge } from "../common/board-parts.js";

const POLL_MILLISECONDS = 500;

/** Two buttons, and under them what another inspection finds. */
export function reinspection(board) {
  const route = `/api/boards/${board.id}/reinspection`;
  const outcome = el("div", { class: "stack", role: "status" });

  async function run(recipe) {
    let status = { running: true };
    fill(outcome, "Inspecting. An earlier reference is first taught again, which takes a minute.");
    outcome.scrollIntoView({ block: "nearest" });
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
    // A colleague may have asked for this board with the other recipe meanwhile.
    const isThen = status.recipe === "then";
    const isGone = isThen && board.classifier && !again.classifier;
    const gone = isGone ? " The classifier of its day is no longer kept." : "";
    const which = isThen ? "The recipe of its day" : "Today's recipe";
    const about = `${which}: model ${again.model}${used.join("")}.${gone} The record is unchanged.`;
    fill(
      outcome,
      el(
        "div",
        { class: "row" },
        verdictBadge(again.verdict),
        again.reason,
        el("small", {}, about),
      ),
      callLines(again.defects),
      again.defects.length > 0 &&
        el("div", { class: "well again" }, picture(again, imageAddress(board))),
    );
    outcome.scrollIntoView({ block: "nearest" });
  }

  const button = (recipe, text) =>
    el("button", { type: "button", onclick: () => run(recipe) }, text);
  const buttons = [button("then", "With the recipe of its day"), button("now", "With today's")];
  return [el("div", { class: "row" }, el("h2", {}, "Inspect again"), buttons), outcome];
}
