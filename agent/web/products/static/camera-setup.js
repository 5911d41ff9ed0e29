// The live picture on Products, with its focus and exposure. It runs only while its card is open.

import { address, get } from "../shared/api.js";
import { byId, el, fill } from "../shared/dom.js";
import { percent } from "../shared/format.js";
import { showFrame } from "../common/live-view.js";

const PAUSE_MILLISECONDS = 200;
const card = byId("camera-setup");
let source = "";
let best = 0;
let running = false;

export function followCamera(table, isCamera) {
  card.hidden = !isCamera;
  if (table !== source) [source, best] = [table, 0];
}

async function run() {
  running = true;
  while (card.open) {
    const live =
      !card.hidden && (await showFrame(address("/api/live.jpg", { source, side: 1600 })));
    const measures = live && (await get("/api/camera/measures", { source }).catch(() => null));
    fill(byId("measures"), measures && figures(measures));
    await new Promise((resume) => setTimeout(resume, PAUSE_MILLISECONDS));
  }
  running = false;
}

function figures({ focus, level, clipped }) {
  best = Math.max(best, focus);
  const figure = (name, value, note) =>
    el("div", {}, el("h2", {}, name), el("b", {}, value), el("small", {}, note));
  return [
    figure("Focus", focus.toFixed(1), `the best so far is ${best.toFixed(1)}`),
    figure("Level", Math.round(level), "of 255"),
    figure("Clipped", percent(clipped), "of the picture"),
  ];
}

card.addEventListener("toggle", () => {
  best = 0;
  if (!running) run();
});
