// Moving between boards: on to the next in the queue, back, or to one that was asked for.

import { get, post } from "../shared/api.js";
import { imageAddress, loadImage } from "../common/board-parts.js";
import { board, openBoard, showNothing, tab } from "./open-board.js";
import { showWaiting } from "./panel.js";

const skipped = new Set();
const visited = [];

export const canGoBack = () => visited.length > 0;

/** The `id` of the next board to label, and `whyNone` to show if there is none. */
export async function nextInQueue() {
  const limit = Math.min(500, skipped.size + 3);
  const { waiting, boards } = await get("/api/queue", { tab, limit });
  showWaiting(waiting);
  const [next, afterThat] = boards.filter(({ id }) => !skipped.has(id));
  if (afterThat) loadImage(imageAddress(afterThat));
  const whyNone = waiting
    ? "The boards that wait are skipped, or open elsewhere."
    : "Nothing is waiting. New boards will appear here.";
  return { id: next?.id, whyNone };
}

/** Show what `nextInQueue` found. */
export async function openFromQueue({ id, whyNone }) {
  if (!id) showNothing(whyNone);
  else if (!(await openBoard(id))) skipped.add(id);
}

export async function moveOn() {
  visited.push(board.id);
  try {
    await openFromQueue(await nextInQueue());
  } catch (error) {
    showNothing(error.message);
  }
}

export async function skip() {
  await post(`/api/boards/${board.id}/skip`);
  skipped.add(board.id);
  await moveOn();
}

/** Open a board out of turn. Back then returns to the one that was open. */
export async function jumpTo(id) {
  if (id === board?.id) return;
  if (board) visited.push(board.id);
  await returnTo(id);
}

/** Open a board again, by default the one before. */
export async function returnTo(id = visited.at(-1)) {
  await openBoard(id);
  if (visited.at(-1) === id) visited.pop();
  showWaiting((await get("/api/queue", { tab, limit: 1 })).waiting);
}
