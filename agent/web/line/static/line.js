// The operator's screen. Verdicts are pushed; after any gap the page fetches the present again.

import { get, post, put, remove } from "../shared/api.js";
import { byId, el, fill, whenChanged } from "../shared/dom.js";
import { count, percent, when } from "../shared/format.js";
import { showOffline, toast } from "../shared/shell.js";
import * as parts from "../common/board-parts.js";
import { startLiveView } from "../common/live-view.js";
import { showAlarms } from "./alarm-bar.js";
import "./first-steps.js";
import { beep } from "./sound.js";

const SILENCE_MILLISECONDS = 3000;
const MAX_ALERTS = 30;
const MAX_CROPS = 6;
const UNUSUAL = "judged by this product's earlier pictures";
const STARTER_ALONE = "Starter model only: add good boards";

let last = null;
let starter = null;
let pinned = null;
let alerts = [];
let product = null;
let shadow = false;
let sounding = new Set();
let pushedDuringFetch = [];
let stream;
let silence;

function connect() {
  stream?.close();
  stream = new EventSource("/api/events");
  const on = (kind, handle) =>
    stream.addEventListener(kind, (event) => {
      expectNews();
      handle(JSON.parse(event.data));
    });
  on("hello", catchUp);
  on("alerts", catchUp);
  on("board", takeBoard);
  on("state", takeState);
  stream.onerror = lose;
  expectNews();
}

function expectNews() {
  clearTimeout(silence);
  silence = setTimeout(lose, SILENCE_MILLISECONDS);
}

function lose() {
  clearTimeout(silence);
  stream.close();
  showOffline(true);
  get("/api/status"); // if the session has ended, this leads to the sign-in page
}

/** Wrap an async job so that calls made while it runs become one more run. */
function oneAtATime(job) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await job();
      }
    } finally {
      running = false;
    }
  };
}

const catchUp = oneAtATime(async () => {
  pushedDuringFetch = [];
  ({ last, alerts, starter } = await get("/api/alerts", { limit: MAX_ALERTS }));
  pushedDuringFetch.forEach(remember);
  if (!alerts.some((alert) => alert.uid === pinned?.uid)) pinned = null;
  show();
});

function remember(board) {
  last = board;
  if (
    ["fail", "error"].includes(board.verdict) &&
    !alerts.some((alert) => alert.uid === board.uid)
  ) {
    alerts = [board, ...alerts].slice(0, MAX_ALERTS);
  }
}

function takeBoard(board) {
  pushedDuringFetch = [...pushedDuringFetch, board].slice(-MAX_ALERTS);
  remember(board);
  show();
  if (board.rejected && board.verdict !== "skipped") beep();
}

function takeState(state) {
  whenChanged(showAlarms, state.alarms);
  const unheard = state.alarms.filter((alarm) => !alarm.acknowledged_by).map(({ name }) => name);
  if (unheard.some((name) => !sounding.has(name))) beep(3);
  sounding = new Set(unheard);
  byId("shadow").hidden = !state.shadow;
  const shadowSwitch = byId("shadow-switch");
  const offer = state.shadow ? "Go live" : "Start shadow mode";
  if (shadowSwitch && shadowSwitch.textContent !== offer)
    Object.assign(shadowSwitch, { hidden: false, textContent: offer });
  shadow = state.shadow;
  if (document.activeElement !== byId("lot")) byId("lot").value = state.lot;
  if (state.product !== product) {
    product = state.product;
    showProducts();
    showVerdict();
  }
}

function show() {
  showVerdict();
  showAlerts();
  showPicture();
  showCounts();
}

/** Whether a board passed with a view that no good board and no trained model has checked. */
function restsOnStarter(board) {
  const isUntaught = (view) => view.golden === null && view.reference === null;
  return (
    board.verdict === "pass" &&
    board.model === starter &&
    [board, ...board.other_views].some(isUntaught)
  );
}

function showVerdict() {
  const { sign, text, tone } = parts.VERDICTS[last?.verdict] ?? {
    sign: "",
    text: "Ready",
    tone: "",
  };
  byId("verdict").className = `card ${tone}`;
  const details = last
    ? [
        el(
          "b",
          {},
          [
            parts.boardName(last),
            last.serial && parts.whereOn(last),
            last.product !== product && last.product,
          ]
            .filter(Boolean)
            .join(" · "),
        ),
        el("span", {}, parts.summary(last) || "No defects"),
        restsOnStarter(last) && el("span", { class: "caution" }, STARTER_ALONE),
      ]
    : [el("span", {}, "Waiting for the first board")];
  fill(
    byId("verdict"),
    el("strong", {}, `${sign} ${text}`),
    el("div", { class: "grow" }, details),
    last && el("time", {}, when(last.time)),
  );
  if (byId("relearn")) byId("relearn").hidden = !last?.reason.includes(UNUSUAL);
}

function showAlerts() {
  const list = byId("alerts");
  // Rows are kept, not rebuilt, so that a new board cannot swallow a tap on an older one.
  const rows = new Map([...list.children].map((row) => [row.dataset.uid, row]));
  const wanted = alerts.map((board) => rows.get(board.uid) ?? alertRow(board));
  if (!wanted.length) wanted.push(el("p", { class: "empty" }, "Nothing needs attention."));
  for (const row of rows.values()) if (!wanted.includes(row)) row.remove();
  wanted.forEach((row, index) => {
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    row.classList.toggle("pinned", pinned !== null && row.dataset.uid === pinned.uid);
  });
  byId("acknowledge-all").disabled = !alerts.length;
}

function alertRow(board) {
  const { sign, tone } = parts.VERDICTS[board.verdict];
  return el(
    "div",
    { class: `alert ${tone}`, "data-uid": board.uid },
    el(
      "button",
      { class: "about grow", onclick: () => pin(board) },
      el("b", {}, `${sign} ${parts.summary(board)}`),
      el("small", {}, `${when(board.time)} · ${parts.boardName(board)}`),
    ),
    el("button", { onclick: () => acknowledge(board) }, "Seen"),
  );
}

function pin(board) {
  pinned = board;
  show();
}

async function acknowledge(board, andEarlier = false) {
  if (board.id) await post(`/api/alerts/${board.id}/acknowledge?and_earlier=${andEarlier}`);
  else if (andEarlier) await catchUp();
  else alerts = alerts.filter((alert) => alert !== board); // a full disk kept it from being stored
  showAlerts();
}

let pictured;
const showPicture = oneAtATime(async () => {
  const board = pinned ?? last;
  const caption = board && `${pinned ? "Earlier" : "Last"} board · ${parts.boardName(board)}`;
  if (!board || pictured === caption + board.uid) return;
  pictured = caption + board.uid;
  const href = parts.imageAddress(board, board.defects.length ? null : 1280);
  const loaded = board.id && board.has_image && (await parts.loadImage(href));
  byId("caption").textContent = caption;
  byId("unpin").hidden = !pinned;
  const review = byId("review");
  if (review) Object.assign(review, { hidden: !loaded, href: `/label?board=${board.id}` });
  const missing = el("p", { class: "empty" }, board.reason || "No image was stored.");
  fill(byId("picture"), loaded ? parts.picture(board, href) : missing);
  const crops = (loaded ? board.defects : []).slice(0, MAX_CROPS).map((defect, index) => {
    const text = el("figcaption", {}, el("b", {}, index + 1), ` ${parts.describeDefect(defect)}`);
    return el("figure", {}, parts.crop(board, href, defect.xyxy), text);
  });
  fill(byId("crops"), crops).classList.toggle("many", crops.length > 2);
});

const showCounts = oneAtATime(async () => {
  const { today, alerts: open, live } = await get("/api/status");
  if (live !== null) startLiveView();
  byId("alert-count").textContent = open ? `Alerts · ${count(open)}` : "Alerts";
  if (!today) return;
  const figure = (name, value) => el("div", {}, el("h2", {}, name), el("b", {}, value));
  fill(
    byId("today"),
    figure("Yield today", percent(today.first_passed / (today.first_passed + today.first_failed))),
    figure("Boards", count(today.passed + today.failed + today.errors)),
    figure("Failed", count(today.failed)),
  );
  await new Promise((resume) => setTimeout(resume, 500));
});

async function showProducts() {
  const { active, products } = await get("/api/products");
  fill(
    byId("product"),
    parts.options(products.filter((one) => !one.view_of).map(({ name }) => name)),
  ).value = active;
}

byId("product").addEventListener("change", async ({ target: { value } }) => {
  try {
    if (!confirm(`Inspect the next boards as ${value}?`)) return;
    const before = product;
    await post(`${parts.productRoute(value)}/activate`);
    toast(`${value} is on the line.`, false, () => post(`${parts.productRoute(before)}/activate`));
  } finally {
    showProducts();
  }
});
byId("product").addEventListener("pointerenter", showProducts);
byId("shadow-switch")?.addEventListener("click", async () => {
  const question = shadow
    ? "Go live? Boards that do not pass will be rejected."
    : "Start shadow mode? No board will be rejected, however it is judged.";
  if (confirm(question)) await put("/api/shadow", { shadow: !shadow });
});
byId("lot-form").addEventListener("submit", (event) => event.preventDefault());
byId("lot").addEventListener("change", async ({ target }) => {
  const lot = target.value.trim();
  await put("/api/lot", { lot });
  target.blur();
  toast(lot ? `The next boards are of lot ${lot}.` : "The next boards have no lot.");
});
byId("relearn")?.addEventListener("click", async ({ target }) => {
  const name = last.product;
  if (!confirm(`Learn what ${name} looks like again, from its next boards?`)) return;
  await remove(`${parts.productRoute(name)}/usual-pictures`);
  target.hidden = true;
  toast(`The next boards will show what ${name} looks like.`);
});
byId("unpin").addEventListener("click", () => pin(null));
byId("acknowledge-all").addEventListener("click", () =>
  acknowledge(alerts.find((board) => board.id) ?? alerts[0], true),
);
addEventListener("reconnected", connect);
setInterval(showCounts, 60_000);
connect();
