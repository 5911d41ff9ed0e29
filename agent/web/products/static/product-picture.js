// The product's picture on Products, and what is drawn on it: its zones and its outline.

import { address, get } from "../shared/api.js";
import { byId } from "../shared/dom.js";
import { toast } from "../shared/shell.js";
import { goldenAddress, imageAddress, loadImage, productRoute } from "../common/board-parts.js";
import { BoxEditor } from "../common/editor.js";
import { boxKeys, onPictureKeys } from "../common/picture-keys.js";
import { Viewer } from "../common/viewer.js";
import { bindOutline } from "./outline-panel.js";
import { suggestScale } from "./settings-form.js";

const ZONE = "ignored";
const CRITICAL = "critical";
const SAMPLE = "typical defect";

const viewer = new Viewer(byId("view"));
const editor = new BoxEditor(viewer);
editor.caption = ({ label, designator }) => [label, designator].filter(Boolean).join(": ");
const outline = bindOutline(viewer);
let product;
let picture = null;
let wantVariation = false;
let loadedZones;
let measured; // the corners of the typical defect that a scale was last suggested for

const zones = (kind) => editor.boxes.filter(({ label }) => label === kind);

export const shownPicture = () => picture;
export const drawnZones = () => ({
  ignore: zones(ZONE).map(({ xyxy }) => xyxy),
  critical: zones(CRITICAL).map(({ xyxy, designator }) => ({ xyxy, designator })),
});
export const hasUnsavedZones = () => editor.edited && JSON.stringify(drawnZones()) !== loadedZones;
export const isOutlining = () => outline.editing;
export const isDrawing = () => editor.drawing;

export function showZones({ ignore, critical }) {
  editor.load([
    ...ignore.map((xyxy) => ({ label: ZONE, xyxy })),
    ...critical.map((zone) => ({ label: CRITICAL, ...zone })),
  ]);
  loadedZones = JSON.stringify(drawnZones());
}

/** The newest board that has a picture: of one product or view, or of any. */
export async function recentBoard(name) {
  const { boards } = await get("/api/boards", { recipe: name, limit: 20 });
  return boards.find((board) => board.has_image);
}

/** Show the picture that zones are drawn on: the golden board, or else a recent board. */
export async function showPicture(wanted = product) {
  const { name, golden, reference } = (product = wanted);
  const varying = wantVariation && Boolean(reference);
  let href = golden && goldenAddress(name, golden);
  if (varying) href = address(`${productRoute(name)}/variation`, { v: reference });
  if (!href) {
    const board = (await recentBoard(name)) ?? (await recentBoard());
    href = board && imageAddress(board);
  }
  const image = (href && (await loadImage(href))) ?? null;
  if (wanted !== product) return;
  if (!image || image.src !== picture?.src)
    viewer.show(image && href, image?.naturalWidth ?? 1, image?.naturalHeight ?? 1);
  picture = image;
  const standIn = image ? "No golden board: this is a recent board" : "No picture yet";
  const taught = varying ? "Warmer places may vary more" : "Median of the good boards";
  const untaught = golden ? "Golden board" : standIn;
  byId("view-state").textContent = reference ? taught : untaught;
  byId("variation").setAttribute("aria-pressed", varying);
  byId("zone-draw").disabled = byId("measure").disabled = !image;
  byId("critical-draw").hidden = !reference;
  byId("critical-part").hidden = !(reference && product.geometry && product.placements);
  byId("golden-remove").disabled = !golden;
}

function startDrawing(label) {
  const again = editor.drawing && editor.label === label;
  editor.boxes = editor.boxes.filter((box) => box.label !== SAMPLE);
  editor.label = label;
  editor.setDrawing(!again);
  viewer.node.scrollIntoView({ block: "nearest" }); // its buttons may be a screen away from it
  viewer.node.focus({ preventScroll: true });
}

editor.addEventListener("change", () => {
  const [sample] = zones(SAMPLE);
  if (sample && sample.xyxy !== measured) suggestScale((measured = sample.xyxy));
  const critical = zones(CRITICAL).length > 0 ? `, critical · ${zones(CRITICAL).length}` : "";
  byId("zone-count").textContent = `Ignore zones · ${zones(ZONE).length}${critical}`;
  byId("critical-draw").setAttribute("aria-pressed", editor.drawing && editor.label === CRITICAL);
  byId("zone-remove").disabled = !editor.box;
  byId("zone-save").hidden = !hasUnsavedZones();
  byId("zone-draw").setAttribute("aria-pressed", editor.drawing && editor.label === ZONE);
  byId("measure").setAttribute("aria-pressed", editor.drawing && editor.label === SAMPLE);
});
// A box that no button announced, as by Enter or a drag with Shift, is an ignore zone.
for (const kind of ["pointerdown", "keydown"])
  viewer.node.addEventListener(kind, () => editor.drawing || (editor.label = ZONE));
onPictureKeys(viewer, () => (outline.editing ? outline.keys : boxKeys(editor)));

const actions = {
  variation() {
    wantVariation = !wantVariation;
    showPicture();
  },
  "zone-draw": () => startDrawing(ZONE),
  "critical-draw": () => startDrawing(CRITICAL),
  "zone-remove": () => editor.removeSelected(),
  measure() {
    startDrawing(SAMPLE);
    if (editor.drawing) toast("On the board, make a box of a typical defect's size.");
  },
};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
