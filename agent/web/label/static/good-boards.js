// Adding the open board to its product's good boards, so that the same false call does not return.

import { post } from "../shared/api.js";
import { toast } from "../shared/shell.js";
import { productRoute } from "../common/board-parts.js";
import { board, editor } from "./open-board.js";
import { UNNAMED } from "./panel.js";

/** The calls that came from comparing with good boards, whatever the classifier has named them. */
const unlikeGoodBoards = () =>
  board.defects.filter(({ label }, index) => UNNAMED.includes(board.found_as?.[index] ?? label));

const isAsTheReferenceCalled = ({ label, xyxy }) =>
  UNNAMED.includes(label) ||
  unlikeGoodBoards().some((call) => call.label === label && `${call.xyxy}` === `${xyxy}`);

/** Whether the reference called this board, so that adding it to the good boards would help. */
export const calledByReference = () => Boolean(board?.reference) && unlikeGoodBoards().length > 0;

/** Whether the board may be added. A box that somebody drew or named says that it is defective. */
export const mayTeach = () =>
  calledByReference() &&
  editor.boxes.every((box) => box.cleared || (box.called && isAsTheReferenceCalled(box)));

/** Resolves to whether the board was added. */
export async function addToGoodBoards() {
  try {
    await post(`${productRoute(board.recipe)}/good-boards?board=${board.id}`);
    return true;
  } catch (error) {
    toast(`Saved as good, but not added to the good boards. ${error.message}`, true);
    return false;
  }
}
