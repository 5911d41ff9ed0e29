// A dialog in which to choose good boards among those inspected lately.

import { get } from "../shared/api.js";
import { closing } from "../shared/ask.js";
import { byId, el, fill } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { boardName, imageAddress, thumbnail, verdictBadge } from "../common/board-parts.js";

const SHOWN = 60;

/** Resolves to the chosen boards; to none if the dialog is closed any other way. */
export async function pickBoards(productName) {
  const dialog = byId("picker");
  const chosen = new Set();

  function showCount() {
    byId("picker-add").textContent = `Add ${plural(chosen.size, "board")}`;
    byId("picker-add").disabled = !chosen.size;
  }

  function choice(board) {
    const toggle = ({ currentTarget }) => {
      if (!chosen.delete(board)) chosen.add(board);
      currentTarget.setAttribute("aria-pressed", chosen.has(board));
      showCount();
    };
    const attributes = { type: "button", "aria-pressed": "false", onclick: toggle };
    const picture = thumbnail(imageAddress(board, 320), boardName(board));
    return el("button", attributes, picture, verdictBadge(board.verdict));
  }

  async function showBoards() {
    const recipe = byId("picker-all").checked ? "" : productName;
    const { boards } = await get("/api/boards", { recipe, limit: SHOWN });
    const choices = boards.filter((board) => board.has_image).map(choice);
    const none = el("p", { class: "empty" }, "No board of this product has been inspected lately.");
    fill(byId("picker-boards"), choices.length ? choices : none);
    chosen.clear();
    showCount();
  }

  byId("picker-all").checked = false;
  byId("picker-all").onchange = showBoards;
  await showBoards();
  dialog.returnValue = "";
  dialog.showModal();
  await closing(dialog);
  return dialog.returnValue === "add" ? [...chosen] : [];
}
