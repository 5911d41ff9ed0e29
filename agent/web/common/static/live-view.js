// The camera's picture. It is taken off the screen as soon as it is no longer live.

import { byId } from "../shared/dom.js";

const FRAME_MILLISECONDS = 150;
let running = false;

export function startLiveView() {
  if (running) return;
  running = true;
  byId("camera").hidden = false;
  refresh();
}

async function refresh() {
  setTimeout(refresh, (await showFrame("/api/live.jpg")) ? FRAME_MILLISECONDS : 500);
}

/** Resolves to whether there was one. */
export async function showFrame(route) {
  const image = byId("live");
  const frame = document.hidden ? null : await fetchFrame(route);
  if (frame) {
    const previous = image.src;
    image.src = URL.createObjectURL(frame.picture);
    URL.revokeObjectURL(previous);
  }
  image.hidden = !frame;
  byId("live-state").textContent = frame ? `● Live · ${frame.size}` : "✕ No picture";
  byId("live-state").classList.toggle("dead", !frame);
  return Boolean(frame);
}

async function fetchFrame(route) {
  try {
    const response = await fetch(route, { signal: AbortSignal.timeout(1500) });
    if (!response.ok) return null;
    return { picture: await response.blob(), size: response.headers.get("X-Camera-Size") };
  } catch {
    return null;
  }
}
