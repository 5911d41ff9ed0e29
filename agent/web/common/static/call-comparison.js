// One call beside the same place on a good board, with why it fails.

import { address } from "../shared/api.js";
import { el, svg } from "../shared/dom.js";
import { crop, describeDefect } from "./board-parts.js";

export const heatMapAddress = (board) =>
  address(`/api/boards/${board.id}/heat-map`, { v: board.uid });

/** `href` is the board's picture, or its heat map. */
export function comparison(board, index, href) {
  const defect = board.defects[index];
  const side = (title, picture) => el("div", {}, picture, el("small", {}, title));
  return el(
    "figure",
    { class: "comparison" },
    el("figcaption", {}, el("b", {}, `${index + 1} ${describeDefect(defect)}`)),
    side("This board", crop(board, href, defect.xyxy)),
    board.golden && board.to_frame && side("Good board", goodCrop(board, defect.xyxy)),
    defect.why && el("p", {}, defect.why),
  );
}

/** The golden board that judged this one, moved and turned to lie as it does. */
function goodCrop(board, xyxy) {
  const [[a, c, e], [b, d, f]] = board.to_frame;
  const href = address(`/api/boards/${board.id}/golden`, { v: board.golden });
  const picture = crop(board, "", xyxy);
  const transform = `matrix(${[a, b, c, d, e, f]})`;
  picture.firstChild.replaceWith(svg("image", { href, transform }));
  return picture;
}
