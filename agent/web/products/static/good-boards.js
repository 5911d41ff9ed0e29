// The good boards of the product on the Products page, and where its teaching stands.

import { ApiError, address, get, post, put, remove } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { badge, byId, el, fill, whenChanged } from "../shared/dom.js";
import { percent, plural, when } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import { boardName, loadImage, picture, productRoute, thumbnail } from "../common/board-parts.js";
import { pickBoards } from "./board-picker.js";

const POLL_MILLISECONDS = 1000;
const SUSPECT =
  "Left out: it is unlike the other good boards where it is marked. If it is taught, boards " +
  "that look like this there will pass.";
const CONFIRMED = "Unlike the other good boards where it is marked, and confirmed as good.";

let teaching = null;
let latest;
let adding = "";

/** Sends "change" with each answer of the station as `detail`. */
export const teachingNews = new EventTarget();

/** The product as the station last gave it. */
export const presentProduct = () => teaching.product;

const route = (rest = "") => `${productRoute(teaching.product.name)}/good-boards${rest}`;
const isSuspect = ({ unusual, used, confirmed }) => unusual && !used && !confirmed;

function remark(board) {
  if (board.unusual && board.confirmed) return CONFIRMED;
  return isSuspect(board) ? SUSPECT : board.problem;
}

function mark(board) {
  if (board.unusual && board.confirmed) return badge("Confirmed");
  return board.problem ? badge(board.unusual ? "! Suspect" : "! Left out", "warn") : null;
}

/** Show a product's good boards, and keep them up to date. */
export async function followTeaching(name = latest.name) {
  const asked = (latest = { name });
  const answer = await get(`${productRoute(name)}/teaching`);
  if (asked !== latest) return;
  if (teaching?.product.name !== name) byId("good-refused").hidden = true;
  teaching = answer;
  showState();
  whenChanged(showBoards, { name, boards: teaching.good_boards });
  teachingNews.dispatchEvent(new CustomEvent("change", { detail: teaching }));
}

/** What judges the product's boards while it is not taught from its present good boards. */
function meanwhileText({ product, reference, line_problem: problem }) {
  if (problem) return `Its boards are not inspected: ${problem}.`;
  if (reference) return `Meanwhile, reference ${reference.id} stays in use.`;
  if (product.golden) return "Meanwhile, the golden board stays in use.";
  return "Until it is taught, its boards are not inspected.";
}

function stateText({ state, progress, product, reference, good_boards: boards }) {
  const meanwhile = meanwhileText(teaching);
  if (state === "waiting") return `Teaching starts shortly. ${meanwhile}`;
  if (state === "teaching") return `Teaching: ${percent(progress, 0)}. ${meanwhile}`;
  if (state === "failed") return `Teaching failed. ${meanwhile}`;
  if (state === "unproved")
    return `Taught as reference ${reference.id}, which is not on the line yet.`;
  if (state === "taught") {
    const used = plural(boards.filter((board) => board.used).length, "board");
    const suspects = boards.filter(isSuspect).length;
    const check = suspects ? ` Check ${plural(suspects, "suspect board")}, left out so far.` : "";
    return `Taught from ${used}: reference ${reference.id}, ${when(reference.time)}.${check}`;
  }
  if (product.from_good_boards) return `It has no good boards left. ${meanwhile}`;
  const start = "Add about 16 good boards, and whatever is unlike them will fail.";
  return product.golden ? start : `${start} From then until teaching ends, no board passes.`;
}

function showState() {
  const { state, problem, product, good_boards: boards } = teaching;
  const trouble = problem || teaching.weights_problem;
  byId("good-count").textContent = `Good boards · ${boards.length}`;
  byId("teaching-state").textContent = adding || stateText(teaching);
  byId("teaching-problem").hidden = !trouble;
  byId("teaching-problem").classList.toggle("bad", state === "failed");
  byId("teaching-problem-text").textContent = trouble.charAt(0).toUpperCase() + trouble.slice(1);
  byId("teach-again").hidden = state !== "failed";
  byId("good-golden").hidden = !product.golden || product.from_good_boards;
  byId("good-clear").hidden = !product.from_good_boards;
}

function showBoards({ boards }) {
  const markedFirst = boards.toSorted((a, b) => !remark(a) - !remark(b));
  const tile = (board) =>
    el(
      "button",
      { value: board.sha256, title: remark(board) || null, onclick: () => showBoard(board) },
      thumbnail(address(route(`/${board.sha256}`), { side: 320 }), board.name),
      mark(board),
    );
  fill(byId("good-boards"), markedFirst.map(tile));
}

async function showBoard(board) {
  const path = route(`/${board.sha256}`);
  const image = await loadImage(path);
  const size = { width: image?.naturalWidth ?? 1, height: image?.naturalHeight ?? 1 };
  const defects = board.places.map((xyxy) => ({ xyxy }));
  byId("good-name").textContent = board.name;
  byId("good-origin").textContent = `Added by ${board.author}, ${when(board.time)}`;
  byId("good-remark").textContent = remark(board);
  byId("good-remark").hidden = !remark(board);
  fill(byId("good-picture"), picture({ ...size, defects }, path));
  byId("good-confirm").hidden = !isSuspect(board);
  byId("good-confirm").onclick = async () => {
    await post(`${path}/confirm`);
    toast(`Confirmed ${board.name} as good.`);
    await followTeaching();
  };
  byId("good-remove").onclick = async () => {
    if (teaching.good_boards.length === 1 && !(await mayUnteach("none of its boards passes")))
      return;
    await remove(path);
    toast(`Removed ${board.name}.`);
    await followTeaching();
  };
  byId("good-board").showModal();
}

/** As `ask`, before something is dropped. It fails if the product has changed by the answer. */
export async function askAboutProduct(question, verb) {
  const stateOf = ({ product, good_boards: boards }) =>
    String([product.version, ...boards.map(({ sha256 }) => sha256)]);
  const seen = teaching;
  if (!(await ask(question, verb))) return false;
  const { name } = seen.product;
  if (stateOf(await get(`${productRoute(name)}/teaching`)) === stateOf(seen)) return true;
  throw new ApiError(`Nothing was done, as ${name} has changed meanwhile. Look at it again.`, 409);
}

const mayUnteach = (then) =>
  askAboutProduct(
    `With no good boards, ${teaching.product.name} is not taught, and ${then}. Go on?`,
    "Remove",
  );

/** Send each of `[name, request]` in turn. One that is refused does not stop the others. */
async function addEach(requests) {
  const refusals = [];
  let added = 0;
  for (const [index, [name, request]] of requests.entries()) {
    adding = `Adding ${index + 1} of ${requests.length}…`;
    showState();
    try {
      added += (await request()).added;
    } catch ({ message }) {
      refusals.push(message.includes(name) ? message : `${name}: ${message}`);
    }
  }
  adding = "";
  const known = requests.length - added - refusals.length;
  fill(
    byId("good-refused"),
    el("b", {}, "Not added"),
    refusals.map((text) => el("div", {}, text)),
  );
  byId("good-refused").hidden = !refusals.length;
  toast(`Added ${plural(added, "good board")}${known ? `; ${known} already there` : ""}.`);
  await followTeaching();
}

const onClick = (id, handle) => byId(id).addEventListener("click", handle);

onClick("good-camera", () => addEach([["camera", () => post(route())]]));
onClick("good-golden", () => addEach([["golden board", () => post(route("?golden=true"))]]));
onClick("good-recent", async () => {
  const path = route();
  const boards = await pickBoards(teaching.product.name);
  const request = (board) => [boardName(board), () => post(address(path, { board: board.id }))];
  if (boards.length) await addEach(boards.map(request));
});
onClick("good-upload", () => byId("good-files").click());
byId("good-files").addEventListener("change", async ({ target }) => {
  const [path, files] = [route(), [...target.files]];
  target.value = "";
  const request = (file) => [file.name, () => put(address(path, { file_name: file.name }), file)];
  if (files.length) await addEach(files.map(request));
});
onClick("good-clear", async () => {
  if (!(await mayUnteach("the model alone judges it"))) return;
  await remove(route());
  await followTeaching();
});
onClick("teach-again", async () => {
  await post(`${productRoute(teaching.product.name)}/teaching`);
  await followTeaching();
});
addEventListener("beforeunload", (event) => adding && event.preventDefault());

function unlessRefused(error) {
  if (error.status === undefined) throw error;
}

async function poll() {
  // A lost connection has its banner, and a product that was just removed needs no message.
  if (latest && !document.hidden) await followTeaching().catch(unlessRefused);
  setTimeout(poll, POLL_MILLISECONDS);
}
poll();
