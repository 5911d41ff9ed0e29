// Beside the selected box: the same place on good boards, and labelled examples of its name.

import { byId, el, fill } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { cropAddress } from "../common/board-parts.js";
import { exampleTiles, likelyNames, tile } from "../common/name-examples.js";

const GOOD_BOARDS = 3;
const EXAMPLES = 4;
const PAUSE_MS = 200; // so that a box that is being moved asks for one set of pictures

let shown;
let timer;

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

/** For a call with no name yet, those of the name that it resembles, if there is one. */
async function showExamples(board, { label, xyxy }, wanted) {
  const [likeliest] = label === "unknown" ? await likelyNames([{ board: board.id, xyxy }]) : [];
  const tiles = await exampleTiles(likeliest?.fits ? likeliest.name : label, EXAMPLES, board.id);
  if (wanted !== shown) return;
  if (likeliest?.fits) byId("examples-title").textContent = `Looks like ${words(likeliest.name)}`;
  fill(byId("examples"), tiles.length ? tiles : el("small", {}, "None is labelled yet."));
}
