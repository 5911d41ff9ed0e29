// The operator's screen. Verdicts are pushed; after any gap the page fetches the present again.

import { get } from "../shared/api.js";
import { byId, el, fill } from "../shared/dom.js";
import { count, percent } from "../shared/format.js";
import { showOffline } from "../shared/shell.js";
import { startLiveView } from "../common/live-view.js";
import { showAlarms } from "./alarm-bar.js";
import { MAX_ALERTS, addAlert, setAlerts } from "./alerts.js";
import { showControls } from "./controls.js";
import "./first-steps.js";
import { oneAtATime } from "./pacing.js";
import { setContext, showLastBoard } from "./shown-board.js";
import { beep } from "./sound.js";

const SILENCE_MILLISECONDS = 3000;
const COUNTS_PAUSE_MILLISECONDS = 500;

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

const catchUp = oneAtATime(async () => {
  pushedDuringFetch = [];
  const { last, alerts, starter } = await get("/api/alerts", { limit: MAX_ALERTS });
  setAlerts(alerts, pushedDuringFetch);
  setContext({ starter });
  showLastBoard(pushedDuringFetch.at(-1) ?? last);
  showCounts();
});

function takeBoard(board) {
  pushedDuringFetch = [...pushedDuringFetch, board].slice(-MAX_ALERTS);
  showLastBoard(board);
  addAlert(board);
  showCounts();
  if (board.rejected && board.verdict !== "skipped") beep();
}

function takeState(state) {
  showAlarms(state.alarms);
  showControls(state);
  setContext({ product: state.product });
}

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
}, COUNTS_PAUSE_MILLISECONDS);

addEventListener("reconnected", connect);
setInterval(showCounts, 60_000);
connect();
