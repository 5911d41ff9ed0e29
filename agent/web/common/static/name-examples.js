// The names that some boxes are most like, and labelled examples of a name.

import { get, post } from "../shared/api.js";
import { el } from "../shared/dom.js";
import { cropAddress } from "./board-parts.js";

const MOST_BOXES = 5;

/** For `boxes` of {board, xyxy}: each name that has an example, the likeliest first. */
export async function likelyNames(boxes) {
  if (!boxes.length) return [];
  const places = boxes.slice(0, MOST_BOXES).map(({ board, xyxy }) => ({ board, xyxy }));
  return (await post("/api/names/likely", { boxes: places })).names;
}

/** A picture that is not there, or cannot be aligned, simply does not show. */
export const tile = (src, title) =>
  el("img", { class: "crop", src, alt: title, title, onerror: ({ target }) => target.remove() });

/** Crops of the newest faults that are labelled with a name, on other boards than `except`. */
export async function exampleTiles(name, most, except) {
  const filters = { name, which: "labelled", grouped: false, limit: most + 1 };
  const others = (await get("/api/gallery", filters)).groups
    .flat()
    .filter((one) => one.board !== except);
  return others
    .slice(0, most)
    .map((one) => tile(cropAddress(one.board, one.xyxy, { v: one.uid }), one.title));
}
