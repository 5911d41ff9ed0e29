// The golden board beside the open one. It follows the zoom and the pan, and shows the same boxes.

import { byId, fill, svg } from "../shared/dom.js";
import { outline } from "../common/board-parts.js";

// On a tablet it would take half of the board's room, so there it waits to be asked for.
let wanted = matchMedia("(min-width: 1300px)").matches;

export const isGoldenShown = () => !byId("golden-well").hidden;

export function toggleGolden(board) {
  wanted = !wanted;
  showGolden(board);
}

export function showGolden(board) {
  byId("golden-well").hidden = !(board?.golden && wanted);
  if (!board?.golden) return;
  const [[a, c, e], [b, d, f]] = board.to_frame ?? [
    [1, 0, 0],
    [0, 1, 0],
  ];
  const href = `/api/boards/${board.id}/golden?v=${board.golden}`;
  const transform = `matrix(${a} ${b} ${c} ${d} ${e} ${f})`;
  fill(byId("golden"), svg("image", { href, transform }), svg("g", { class: "mark cleared" }));
}

export function markOnGolden(boxes) {
  const marks = byId("golden").querySelector("g");
  const outlines = boxes.map((box) => outline(box.xyxy));
  if (marks) fill(marks, outlines);
}

export function followWithGolden(viewer) {
  viewer.addEventListener("view", () =>
    byId("golden").setAttribute("viewBox", viewer.node.getAttribute("viewBox")),
  );
}
