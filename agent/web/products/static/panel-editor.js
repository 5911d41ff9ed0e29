// The dialog in which a panel's boards are laid out, as a grid or by drawing.

import { address, get, post, put } from "../shared/api.js";
import { byId } from "../shared/dom.js";
import { productRoute } from "../common/board-parts.js";
import { BoxEditor } from "../common/editor.js";
import { boxKeys, onPictureKeys } from "../common/picture-keys.js";
import { Viewer } from "../common/viewer.js";
import { save, takeBack } from "./saving.js";

const dialog = byId("panel");
const viewer = new Viewer(byId("panel-view"));
const editor = new BoxEditor(viewer);
let product;
let newPictures = []; // the saves of pictures in this dialog, which Cancel takes back
let sending = Promise.resolve();
let refreshPage;

function show(next) {
  product = next;
  const { picture, size_wh: size = [1, 1], positions = [] } = product.panel ?? {};
  const href = address(`${productRoute(product.name)}/panel/picture`, { v: picture });
  viewer.show(picture && href, ...size);
  editor.newSide = Math.min(...size) / 3;
  editor.load(positions);
}

/** Lay the panel out on another picture. The station must store it before it can be drawn on. */
function usePicture(send, file, parameters) {
  const before = product.panel?.picture;
  sending = save(product, send, "/panel/picture", file, parameters).then((saved) => {
    if (saved.panel.picture !== before) newPictures.unshift(saved);
    show(saved);
  });
  return sending;
}

/**
 * The positions of a grid, row by row. Two drawn boxes are taken as its first and last board, one
 * as the whole grid, and none as a grid that fills the picture.
 */
function grid(rows, columns) {
  const [first, last] = [
    editor.boxes[0]?.xyxy ?? [0, 0, ...viewer.size],
    editor.boxes.at(-1)?.xyxy,
  ];
  const counts = [columns, rows];
  const spans = editor.boxes.length > 1;
  const size = counts.map((n, axis) => (first[axis + 2] - first[axis]) / (spans ? 1 : n));
  const pitch = counts.map((n, axis) =>
    spans ? (last[axis] - first[axis]) / Math.max(n - 1, 1) : size[axis],
  );
  return Array.from({ length: rows * columns }, (_, index) => {
    const [x, y] = [index % columns, Math.floor(index / columns)].map(
      (n, axis) => first[axis] + n * pitch[axis],
    );
    return { xyxy: [x, y, x + size[0], y + size[1]], turn: 0 };
  });
}

const actions = {
  camera: () => usePicture(post),
  async last() {
    const { boards } = await get("/api/boards", { limit: 20 });
    const board = boards.find((one) => one.has_image && (!one.position || one.verdict === "error"));
    if (!board) throw new Error("No picture of a whole panel has come lately.");
    await usePicture(post, undefined, { board: board.id });
  },
  upload: () => byId("panel-file").click(),
  grid() {
    const fields = ["rows", "columns"].map((id) => byId(`panel-${id}`));
    if (!fields.every((field) => field.value && field.reportValidity())) return;
    editor.change(() => (editor.boxes = grid(...fields.map((field) => field.valueAsNumber))));
  },
  draw: () => editor.setDrawing(!editor.drawing),
  turn: () => editor.change(() => (editor.box.turn = ((editor.box.turn ?? 0) + 90) % 360)),
  remove: () => editor.removeSelected(),
  clear: () => editor.load([]),
  async cancel() {
    await Promise.allSettled([sending]);
    for (const saved of newPictures.splice(0)) await takeBack(saved);
    await close();
  },
  async save() {
    const positions = editor.boxes.map(({ xyxy, turn = 0 }) => ({ xyxy, turn }));
    await save(product, put, "/panel", { positions });
    newPictures = [];
    await close();
  },
};

/** Only once the page is up to date, or the dialog could open again on what has been replaced. */
async function close() {
  await refreshPage().finally(() => dialog.close());
}

/** Run an action, and show its failure in the dialog, which would hide the page's message. */
async function attempt(action) {
  byId("panel-problem").hidden = true;
  try {
    await action();
  } catch ({ message }) {
    Object.assign(byId("panel-problem"), { textContent: message, hidden: false });
  }
}

for (const [id, action] of Object.entries(actions))
  byId(`panel-${id}`).addEventListener("click", () => attempt(action));
dialog.addEventListener("cancel", (event) => {
  if (event.target !== dialog) return; // the file chooser's
  event.preventDefault();
  attempt(actions.cancel);
});
byId("panel-file").addEventListener("change", ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) attempt(() => usePicture(put, file));
});
editor.captionsInside = true;
editor.caption = ({ turn }, index) => `${index + 1}${turn ? ` ↻ ${turn}°` : ""}`;
editor.addEventListener("change", () => {
  byId("panel-turn").disabled = byId("panel-remove").disabled = !editor.box;
  for (const id of ["grid", "draw", "save"]) byId(`panel-${id}`).disabled = !product.panel;
  byId("panel-draw").setAttribute("aria-pressed", editor.drawing);
});
onPictureKeys(viewer, () => boxKeys(editor));

/** Open the dialog for a product. It calls `refresh` before it closes. */
export function editPanel(chosen, hasCamera, refresh) {
  refreshPage = refresh;
  byId("panel-camera").hidden = !hasCamera;
  byId("panel-problem").hidden = true;
  dialog.showModal();
  show(chosen);
}
