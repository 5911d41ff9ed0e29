// Beside the selected box: the same place on good boards, and labelled examples of its class.

import { get } from "../shared/api.js";
import { byId, el, fill } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { cropAddress } from "./board-parts.js";

const GOOD_BOARDS = 3;
const EXAMPLES = 4;
const PAUSE_MS = 200; // so that a box that is being moved asks for one set of pictures

let shown;
let timer;

/** A good board that is not there, or cannot be aligned, simply shows no picture. */
const tile = (src, title) =>
  el("img", { class: "crop", src, alt: title, title, onerror: ({ target }) => target.remove() });

export function compare(board, box) {
  const wanted = JSON.stringify([board?.id, box?.xyxy, box?.label]);
  if (wanted === shown) return;
  shown = wanted;
  clearTimeout(timer);
  byId("examples-title").textContent = box ? `Examples of ${words(box.label)}` : "Examples";
  fill(byId("same-place"), !box && el("small", {}, "Select a box."));
  fill(byId("examples"));
  if (box)
    timer = setTimeout(
      () => Promise.all([showGood(board, box), showExamples(board, box, wanted)]),
      PAUSE_MS,
    );
}

function showGood(board, { xyxy }) {
  const numbers = board.reference ? Array.from({ length: GOOD_BOARDS + 1 }, (_, n) => n) : [0];
  const good = (number) =>
    tile(
      cropAddress(board.id, xyxy, { number, v: board.uid }, "good-crop"),
      number ? `Good board ${number}` : "Golden board",
    );
  fill(
    byId("same-place"),
    board.golden ? numbers.map(good) : el("small", {}, "This product has no good boards."),
  );
}

async function showExamples(board, { label: name }, wanted) {
  const { groups } = await get("/api/gallery", {
    name,
    which: "labelled",
    grouped: false,
    limit: EXAMPLES + 1,
  });
  if (wanted !== shown) return;
  const others = groups
    .flat()
    .filter((one) => one.board !== board.id)
    .slice(0, EXAMPLES);
  const tiles = others.map((one) =>
    tile(cropAddress(one.board, one.xyxy, { v: one.uid }), one.title),
  );
  fill(byId("examples"), tiles.length ? tiles : el("small", {}, "None is labelled yet."));
}
