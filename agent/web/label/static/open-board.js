// The board that Label has open, with its boxes in the editor, and the drafts of boards left unsaved.

import { get, put } from "../shared/api.js";
import { byId } from "../shared/dom.js";
import { markChanged } from "../shared/on-screen.js";
import { boardName, imageAddress, loadImage } from "../common/board-parts.js";
import { BoxEditor } from "../common/editor.js";
import { Viewer } from "../common/viewer.js";
import { showGolden } from "./golden.js";
import { showBoard, showConflict } from "./panel.js";

const MAX_DOUBTS = 3;

export const viewer = new Viewer(byId("view"));
export const editor = new BoxEditor(viewer);
export const tab = (sessionStorage.tab ??= Math.random().toString(36).slice(2));

export let board = null;
/** The revision of the label that the boxes on screen started from. A save names it. */
export let baseRevision = 0;
/** When the board appeared, on the clock of `performance.now()`. */
export let shownAt = 0;

const drafts = new Map();

const storedNote = () => board?.labels[0]?.note ?? "";
export const isEdited = () => editor.edited || byId("note").value !== storedNote();

/** Have the edits on screen dropped, and not kept as a draft, when another board is shown. */
export function dropEdits() {
  byId("note").value = storedNote();
  editor.load(editor.boxes);
}

/** Show a board. Resolves to false if it has no picture to label. */
export async function openBoard(id) {
  const [record, keys] = await Promise.all([get(`/api/boards/${id}`), get("/api/names/keys")]);
  const found = { ...record, numberKeys: keys };
  const loaded = found.has_image && (await loadImage(imageAddress(found)));
  const problem = found.has_image ? "'s picture did not load" : " has no stored image";
  if (loaded) show(found);
  else showNothing(`${boardName(found)}${problem}, so it cannot be labelled.`);
  return Boolean(loaded);
}

export function showNothing(message) {
  if (board) show(null);
  byId("nothing").textContent = message;
  byId("nothing").hidden = false;
}

function show(next) {
  if (board && isEdited())
    drafts.set(board.id, { baseRevision, boxes: editor.boxes, note: byId("note").value });
  const draft = drafts.get(next?.id);
  drafts.delete(next?.id);
  board = next;
  baseRevision = draft?.baseRevision ?? board?.revision;
  history.replaceState(null, "", board ? `?board=${board.id}` : "/label");
  byId("nothing").hidden = byId("company").hidden = true;
  byId("note").value = draft?.note ?? storedNote();
  showBoard(board);
  showConflict(baseRevision === board?.revision ? null : board);
  showGolden(board);
  viewer.show(board && imageAddress(board), board?.width ?? 1, board?.height ?? 1);
  editor.label ||= board?.classes[0] ?? "";
  editor.newSide = 32 / (board?.scale ?? 1);
  editor.load(board ? startingBoxes(board) : []);
  if (draft) {
    editor.change(() => (editor.boxes = draft.boxes));
    editor.select(draft.boxes.length ? 0 : -1);
  }
  shownAt = performance.now();
  markChanged(byId("decision"));
  if (board) sayPresent();
}

function startingBoxes({ labels: [label], defects, near_misses: nearMisses, renamed }) {
  const nameOf = ({ label }) => (Object.hasOwn(renamed, label) ? renamed[label] : label);
  const calls = (boxes, more) =>
    boxes.map((box) => ({ ...box, label: nameOf(box), called: true, ...more }));
  if (label)
    return [
      ...label.boxes,
      ...calls(label.unseen_calls),
      ...calls(label.false_calls, { cleared: true }),
    ];
  const doubts = [...nearMisses].sort((a, b) => b.confidence - a.confidence).slice(0, MAX_DOUBTS);
  return [...calls(defects), ...calls(doubts, { cleared: true, doubt: true })];
}

/** Tell the station that this board is open here, and show who else has it open. */
export async function sayPresent() {
  const { id } = board;
  const { also_open_by: other } = await put(`/api/boards/${id}/viewer`, { tab });
  if (board?.id !== id) return;
  byId("company").textContent = `${other} has this board open too.`;
  byId("company").hidden = !other;
}
