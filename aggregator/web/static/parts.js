// The small pieces that the fleet's tables share.

import { el } from "../shared/dom.js";

export const score = (value) => (value == null ? "–" : value.toFixed(3));

/** A site or a class may be called `constructor`, which every object inherits. */
export const own = (object, key) => (object && Object.hasOwn(object, key) ? object[key] : undefined);

export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  const amount = (size / 1000 ** power).toFixed(power > 1 ? 1 : 0);
  return `${amount}\u00a0${["B", "kB", "MB", "GB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(0, Math.round(seconds))}\u00a0s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** The release's score, then the candidate's. */
export function change(release, candidate) {
  if (candidate == null) return "–";
  const worse = score(candidate) < score(release);
  const after = el("span", { class: worse && "worse" }, score(candidate), worse && " ▼");
  return el("span", { class: "figure" }, el("span", { class: "muted" }, score(release), " → "), after);
}
