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
  const image = byId("live");
  const frame = document.hidden ? null : await fetchFrame();
  if (frame) {
    const previous = image.src;
    image.src = URL.createObjectURL(frame.picture);
    URL.revokeObjectURL(previous);
  }
  image.hidden = !frame;
  byId("live-state").textContent = frame ? `● Live · ${frame.size}` : "✕ No picture";
  byId("live-state").classList.toggle("dead", !frame);
  setTimeout(refresh, frame ? FRAME_MILLISECONDS : 500);
}

async function fetchFrame() {
  try {
    const response = await fetch("/api/live.jpg", { signal: AbortSignal.timeout(1500) });
    if (!response.ok) return null;
    return { picture: await response.blob(), size: response.headers.get("X-Camera-Size") };
  } catch {
    return null;
  }
}
