// Saving the open board's label, settling a conflict with a colleague's, and taking a save back.

import { get, put } from "../shared/api.js";
import { byId } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { markChanged } from "../shared/on-screen.js";
import { toast } from "../shared/shell.js";
import { boardName } from "../common/board-parts.js";
import { UndoHistory, labelsStep } from "../common/undo-history.js";
import { addToGoodBoards } from "./good-boards.js";
import { baseRevision, board, dropEdits, editor, openBoard } from "./open-board.js";
import { showConflict } from "./panel.js";
import { moveOn, returnTo } from "./queue.js";

export const saves = new UndoHistory();
let refused = {}; // the last save that met a conflict

export function showSaved(text = saves.last?.text ?? "") {
  byId("saved-text").textContent = byId("saved-text").title = text;
  byId("undo-save").hidden = !saves.last;
}

/** Save the boxes as shown, in place of the label of revision `over`, and go on. */
export async function save({ teach = false, over = baseRevision } = {}) {
  const plain = ({ label, xyxy }) => ({ label, xyxy });
  let label;
  try {
    label = await put(`/api/boards/${board.id}/label`, {
      base_revision: over,
      boxes: editor.boxes.filter((box) => !box.cleared).map(plain),
      false_calls: editor.boxes.filter((box) => box.cleared && !box.doubt).map(plain),
      note: byId("note").value,
      new_names: true,
    });
  } catch (error) {
    if (error.status !== 409) return toast(`Not saved. ${error.message}`, true);
    const theirs = await get(`/api/boards/${board.id}`);
    refused = { board, teach, over: theirs.revision };
    return showConflict(theirs);
  }
  const [name, found] = [boardName(board), label.boxes.map((box) => words(box.label)).join(", ")];
  const added = teach && !found && (await addToGoodBoards());
  const good = added ? "good, and added it to the good boards" : "good";
  const text = `Saved ${name} as ${found ? `defective: ${found}` : good}.`;
  saves.add({ ...labelsStep(text, [{ board: board.id, revision: label.revision }]), name });
  showSaved();
  dropEdits();
  await moveOn();
}

/** Save over the label that the conflict notice shows, and over no later one. */
export const keepMine = () => save(refused.board === board ? refused : { over: board.revision });

export function takeTheirs() {
  dropEdits();
  return openBoard(board.id);
}

export async function undoSave() {
  const { name, body } = saves.last;
  try {
    await saves.undo();
  } finally {
    markChanged(byId("saved"));
    showSaved();
  }
  showSaved(`Undone. ${name} is as it was.`);
  await returnTo(body.labels[0].board);
}
