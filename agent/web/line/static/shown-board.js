// The large verdict with its picture and crops. All of them are always of the same board: the
// last one, or an earlier one whose alert was tapped.

import { remove } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { byId, el, fill, whenChanged } from "../shared/dom.js";
import { when } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import * as parts from "../common/board-parts.js";
import { comparison, heatMapAddress } from "../common/call-comparison.js";
import { oneAtATime } from "./pacing.js";

const FIRST_CROPS = 6;
// Once the line has moved on, an earlier board gives the screen back after this long.
const PINNED_MILLISECONDS = 20_000;
const READY = { sign: "", text: "Ready", tone: "" };
const UNUSUAL = "judged by this product's earlier pictures";
const STARTER_ALONE = "Starter model only: add good boards";

const context = { product: null, starter: null };
let last = null;
let pinned = null;
let unpinTimer = null;
let picturedUid;

/** Sends "change" with the earlier board that is shown, or null, as `detail`. */
export const pinning = new EventTarget();

const shown = () => pinned ?? last;

/** Set the `product` that is on the line, or the id of the `starter` model. */
export function setContext(known) {
  Object.assign(context, known);
  show();
}

/** Take the board that was inspected last. It is null before the first one. */
export function showLastBoard(board) {
  if (pinned && board?.uid !== last?.uid)
    unpinTimer ??= setTimeout(() => pin(null), PINNED_MILLISECONDS);
  last = board;
  show();
}

/** Show an earlier board; with null, the last one again. */
export function pin(board) {
  clearTimeout(unpinTimer);
  unpinTimer = null;
  pinned = board;
  pinning.dispatchEvent(new CustomEvent("change", { detail: pinned }));
  show();
}

/** Go back to the last board, unless the earlier one is among these open alerts. */
export function keepPinnedAmong(alerts) {
  if (pinned && !alerts.some(({ uid }) => uid === pinned.uid)) pin(null);
}

function show() {
  const board = shown();
  const isEarlier = board?.uid !== last?.uid;
  whenChanged(showVerdict, { board, isEarlier, ...context });
  byId("unpin").hidden = !isEarlier;
  if (isEarlier) whenChanged(showWayBack, last.verdict);
  if (board?.uid === picturedUid) return;
  picturedUid = board?.uid;
  // The picture before goes at once, as the new one takes a moment to load.
  for (const id of ["picture", "crops"]) fill(byId(id));
  for (const id of ["review", "more-crops", "heat-map"]) byId(id)?.setAttribute("hidden", "");
  loadPicture();
}

function showWayBack(verdict) {
  fill(byId("unpin"), "Back to the last board", parts.verdictBadge(verdict));
}

/** Whether a board passed with a view that no good board and no trained model has checked. */
function restsOnStarter(board, starter) {
  const isUntaught = (view) => view.golden === null && view.reference === null;
  return (
    board.verdict === "pass" &&
    board.model === starter &&
    [board, ...board.other_views].some(isUntaught)
  );
}

function showVerdict({ board, isEarlier, product, starter }) {
  const { sign, text, tone } = parts.VERDICTS[board?.verdict] ?? READY;
  const names = board && [
    parts.boardName(board),
    board.serial && parts.whereOn(board),
    board.product !== product && board.product,
  ];
  const details = board
    ? [
        el("b", {}, names.filter(Boolean).join(" · ")),
        el("span", { class: board.reason ? "cause" : null }, parts.summary(board) || "No defects"),
        restsOnStarter(board, starter) && el("span", { class: "caution" }, STARTER_ALONE),
      ]
    : el("span", {}, "Waiting for the first board");
  fill(
    byId("verdict"),
    el("strong", {}, `${sign} ${text}`),
    el("div", { class: "grow" }, details),
    board && el("time", {}, isEarlier && el("b", {}, "Earlier board"), when(board.time)),
  ).className = `card ${tone}${isEarlier ? " earlier" : ""}`;
  const title = isEarlier ? "Earlier board" : "Last board";
  byId("caption").textContent = board ? `${title} · ${parts.boardName(board)}` : title;
  if (byId("relearn")) byId("relearn").hidden = !board?.reason.includes(UNUSUAL);
}

const loadPicture = oneAtATime(async () => {
  const board = shown();
  if (!board) return;
  const href = parts.imageAddress(board, board.defects.length ? null : 1280);
  const loaded = board.id && board.has_image && (await parts.loadImage(href));
  if (board.uid !== shown()?.uid) return;
  if (!loaded) return fill(byId("picture"), el("p", { class: "empty" }, "No image was stored."));
  showPictures(board, href, false);
  const review = byId("review");
  if (review) Object.assign(review, { hidden: false, href: `/label?board=${board.id}` });
});

/** Show the board and its calls, from its own picture at `plain` or else from its heat map. */
function showPictures(board, plain, isHeatMap) {
  const href = isHeatMap ? heatMapAddress(board) : plain;
  fill(byId("picture"), parts.picture(board, href));
  showCrops(board, href);
  Object.assign(byId("heat-map"), {
    hidden: board.anomaly_score == null,
    ariaPressed: String(isHeatMap),
    async onclick() {
      pin(board); // or the next board would take the picture away before it has been looked at
      if (!isHeatMap && !(await parts.loadImage(heatMapAddress(board))))
        return toast("The heat map of this board cannot be made any more.", true);
      if (board.uid === shown()?.uid) showPictures(board, plain, !isHeatMap);
    },
  });
}

/** Show the first crops in a column, or all of them in a grid that takes most of the card. */
function showCrops(board, href, all = false) {
  const { length } = board.defects;
  const listed = all ? board.defects : board.defects.slice(0, FIRST_CROPS);
  const crops = fill(
    byId("crops"),
    listed.map((_, index) => comparison(board, index, href)),
  );
  crops.classList.toggle("all", all);
  const isCut = listed.length < length || crops.scrollHeight > crops.clientHeight;
  Object.assign(byId("more-crops"), {
    hidden: !all && !(isCut && length > 1),
    textContent: all ? "Enlarge the board" : `Show all ${length} defects`,
    onclick() {
      pin(board); // whoever looks through them all needs longer than the next board takes
      showCrops(board, href, !all);
    },
  });
}

byId("unpin").addEventListener("click", () => pin(null));
byId("relearn")?.addEventListener("click", async ({ target }) => {
  const name = shown().product;
  const question = `Learn what ${name} looks like again, from its next boards?`;
  if (!(await ask(question, "Learn again"))) return;
  await remove(`${parts.productRoute(name)}/usual-pictures`);
  target.hidden = true;
  toast(`The next boards will show what ${name} looks like.`);
});
