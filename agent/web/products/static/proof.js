// The cards on Products for a change's proof, and for false calls that gather at one place.

import { address, get, post } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { byId, el, fill, whenChanged } from "../shared/dom.js";
import { count, percent, plural, when } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import {
  boardName,
  crop,
  imageAddress,
  loadImage,
  picture,
  productRoute,
} from "../common/board-parts.js";
import { askAboutProduct, teachingNews } from "./good-boards.js";

const MOST_SHOWN = 24;
const TITLES = {
  live: "The saved settings are on the line",
  waiting: "A change waits for its proof",
  proving: "Proving a change",
  held: "A change is held",
  failed: "A change could not be proved",
};

let route;
let reload;
let before = {}; // the route and the state that were shown last

/** A board with its places marked, and the first of them enlarged. */
function figure(size, href, places, caption) {
  const whole = picture({ ...size, defects: places.map((xyxy) => ({ xyxy })) }, href);
  const detail = places.length > 0 && crop(size, href, places[0]);
  return el("figure", {}, whole, detail, el("figcaption", {}, caption));
}

async function storedBoard({ board: id, places }) {
  const board = await get(`/api/boards/${id}`);
  const link = el("a", { href: address("/label", { board: id }) }, boardName(board));
  return figure(board, imageAddress(board), places, link);
}

async function goodBoard({ view, sha256, name, places }) {
  const href = `${productRoute(view)}/good-boards/${sha256}`;
  const image = await loadImage(href);
  const size = { width: image?.naturalWidth ?? 1, height: image?.naturalHeight ?? 1 };
  return figure(size, href, places, name);
}

async function group(boards, draw, text) {
  if (!boards.length) return [];
  const figures = await Promise.all(boards.slice(0, MOST_SHOWN).map(draw));
  const more = boards.length > MOST_SHOWN ? ` The first ${MOST_SHOWN} are shown.` : "";
  return [el("p", { class: "notice bad" }, text + more), el("div", { class: "evidence" }, figures)];
}

async function showFindings(proof) {
  const { escapes = [], unjudged = [], widening = [] } = proof ?? {};
  const groups = await Promise.all([
    group(
      escapes,
      storedBoard,
      `It would let a known fault escape, on ${plural(escapes.length, "labelled board")}.`,
    ),
    group(
      unjudged,
      storedBoard,
      `It is not proved, as it cannot judge ${plural(unjudged.length, "faulty board")} (${unjudged[0]?.reason}).`,
    ),
    group(
      widening,
      goodBoard,
      `It would teach ${plural(widening.length, "board")} that a critical zone does not accept now.`,
    ),
  ]);
  fill(byId("proof-findings"), groups.flat());
}

function summary({ state, last, problem }) {
  const meanwhile = "The line keeps its earlier settings.";
  if (state === "failed") return `${meanwhile} It is tried again shortly: ${problem}`;
  if (state === "held")
    return `${meanwhile} You can also mend the settings or good boards, or correct a wrong label.`;
  if (state !== "live") return `${meanwhile} The change goes live unless it loses a known fault.`;
  if (!last) return "";
  if (last.outcome === "held") return `The change that was held at ${when(last.time)} is gone.`;
  const approved = last.outcome === "approved" ? `, approved by ${last.author}` : "";
  const good = `${count(last.false_rejects)} of ${plural(last.good, "good board")} rejected`;
  const faulty = `${count(last.caught)} of ${plural(last.faulty, "faulty board")} caught`;
  return `Last proof, ${when(last.time)}${approved}: ${faulty}, ${good}.`;
}

function showProof(status) {
  const { state, progress, last } = status;
  const model = state === "live" && status.held_model;
  const share = state === "proving" ? `: ${percent(progress, 0)}` : "";
  byId("proof").hidden = state === "live" && !last && !model;
  const held = model?.classifier == null ? `Model ${model?.model} is held` : "New names are held";
  byId("proof-title").textContent = model ? held : TITLES[state] + share;
  byId("proof-summary").textContent = summary(status);
  byId("proof-discard").hidden = state === "live";
  byId("proof-approve").hidden = state !== "held";
  byId("proof-model").hidden = !model;
  byId("proof-history").hidden = state === "live";
  // The card may be a screen away from the button that saved the change.
  if (state === "held" && before.route === route && before.state !== "held")
    toast("The change is held, and is not on the line. Decide on it under the good boards.", true);
  before = { route, state };
  byId("proof-approve").onclick = async () => {
    const question = "Boards like those shown may pass. Put the change on the line?";
    if (!(await ask(question, "Put it on the line"))) return;
    await post(address(`${route}/proof/approve`, { proof: last.id }));
    toast("The change is on the line.");
    await reload();
  };
  whenChanged(showFindings, state === "held" ? last : model || null);
}

async function showFalseCalls(found) {
  byId("false-calls").hidden = !found;
  if (!found) return;
  const { designator, boards, offered } = found;
  const place = designator ? `near ${designator}` : "at one place";
  byId("false-calls-title").textContent =
    `False calls gather ${place}, on ${plural(boards, "board")}`;
  byId("false-calls-add").textContent = `Add these ${offered.length} as good`;
  byId("false-calls-add").onclick = async () => {
    const path = `${route}/good-boards`; // another product may be chosen while these are sent
    for (const { board } of offered) await post(address(path, { board }));
    toast(`Added ${plural(offered.length, "good board")}.`);
  };
  fill(byId("false-calls-boards"), await Promise.all(offered.map(storedBoard)));
}

/** Follow the product whose teaching is shown. `load` shows its saved settings afresh. */
export function bindProof(load) {
  reload = load;
  teachingNews.addEventListener("change", async ({ detail: { product } }) => {
    const asked = (route = productRoute(product.name));
    const [status, found] = await Promise.all([get(`${asked}/proof`), get(`${asked}/false-calls`)]);
    if (asked !== route) return;
    byId("proof-history").href = address("/changes", { subject: product.name });
    showProof(status);
    whenChanged(showFalseCalls, found);
  });
  byId("proof-discard").addEventListener("click", async () => {
    const question = "Go back to the settings and good boards that are on the line?";
    if (!(await askAboutProduct(question, "Discard the change"))) return;
    await post(`${route}/proof/discard`);
    toast("The change is discarded.");
    await reload();
  });
}
