// The buttons on Products that give a product one golden board, or take it away.

import { post, put, remove } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { byId } from "../shared/dom.js";
import { toast } from "../shared/shell.js";
import { boardName } from "../common/board-parts.js";
import { followTeaching, presentProduct } from "./good-boards.js";
import { drawnZones, recentBoard } from "./product-picture.js";
import { offerUndo, save } from "./saving.js";

async function change(product, send, body, parameters) {
  const saved = await save(product, send, "/golden", body, parameters);
  await followTeaching();
  if (saved.golden === product.golden) return toast("That is the golden board already.");
  const isDrawnOn = Object.values(drawnZones()).flat().length || saved.geometry;
  const done = saved.golden ? "Saved the golden board." : "Removed the golden board.";
  const check = isDrawnOn ? " Check that what is drawn on it still fits." : "";
  offerUndo(done + check, saved, followTeaching);
}

const actions = {
  camera: (product) => change(product, post),
  async last(product) {
    const board = await recentBoard();
    if (!board) return toast("No board has been inspected yet.", true);
    const question = `Is ${boardName(board)} a good ${product.name}, free of defects?`;
    if (await ask(question, "It is good"))
      await change(product, post, undefined, { board: board.id });
  },
  upload: () => byId("golden-file").click(),
  async remove(product) {
    if (await ask("Inspect without a golden board?", "Remove it")) await change(product, remove);
  },
};
for (const [id, action] of Object.entries(actions))
  byId(`golden-${id}`).addEventListener("click", () => action(presentProduct()));
byId("golden-file").addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) await change(presentProduct(), put, file);
});
