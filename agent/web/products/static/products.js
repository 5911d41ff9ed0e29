// Setting up a product: its picture, golden board, ignore zones and settings.

import { address, get, post, put, remove } from "../shared/api.js";
import { byId, el, fill } from "../shared/dom.js";
import { percent, plural, words } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import { boardName, goldenAddress, imageAddress, loadImage, productRoute } from "../common/board-parts.js";
import { BoxEditor } from "../common/editor.js";
import { boxKeys, onPictureKeys } from "../common/picture-keys.js";
import { Viewer } from "../common/viewer.js";
import { followTeaching, teachingNews } from "./good-boards.js";
import { bindLineSetup, showLineSetup } from "./line-setup.js";
import { bindOutline } from "./outline-panel.js";
import { showQualification } from "./qualification.js";

const ZONE = "ignored";
const SAMPLE = "typical defect";
const SEARCHED_FROM = 10;

const viewer = new Viewer(byId("view"));
const editor = new BoxEditor(viewer);
const outline = bindOutline(viewer);
let productList;
let product;
let picture;
let typed = false;
let wantVariation = false;

const route = (name = product.name) => productRoute(name);
const unsaved = () => typed || editor.edited || outline.editing;
const mayLeave = () => !unsaved() || confirm(`Drop the unsaved changes to ${product.name}?`);
const onClick = (id, handle) => byId(id)?.addEventListener("click", handle);

async function load(name) {
  productList = await get("/api/products");
  const named = (wanted) => productList.products.find((one) => one.name === wanted);
  product = named(name) ?? named(productList.active);
  history.replaceState(null, "", address("/products", { product: product.name }) + location.hash);
  showList();
  showSettings();
  showLineSetup(product, productList);
  showQualification(product.name);
  await showPicture();
  showZones();
  await followTeaching(product.name);
  const { scale, defects } = await get(`${route()}/scale`);
  byId("scale-advice").textContent = scale
    ? `The ${plural(defects, "defect")} labelled on this product suggest ${scale}.`
    : "Pictures are resized by this factor, so that a typical defect is about 32 pixels across.";
}

function showZones() {
  editor.load(product.ignore.map((xyxy) => ({ label: ZONE, xyxy })));
}

function showList() {
  const wanted = byId("find").value.trim().toLowerCase();
  const listed = productList.products.filter(({ name }) => name.toLowerCase().includes(wanted));
  byId("find").hidden = productList.products.length < SEARCHED_FROM && !wanted;
  const buttons = listed.map(({ name }) =>
    el(
      "button",
      { "aria-pressed": String(name === product.name), onclick: () => mayLeave() && load(name) },
      el("span", { class: "grow" }, name),
      name === productList.active && el("span", { class: "badge" }, "On the line"),
    ),
  );
  const hadFocus = byId("list").contains(document.activeElement);
  const current = fill(byId("list"), buttons).querySelector('[aria-pressed="true"]');
  if (current)
    byId("list").scrollTop =
      current.offsetTop - byId("list").offsetTop - byId("list").clientHeight / 2;
  if (hadFocus) current?.focus();
  const active = product.name === productList.active;
  byId("name").textContent = product.name;
  byId("on-line").hidden = !active;
  byId("activate").hidden = active || Boolean(product.view_of);
  if (byId("remove")) byId("remove").hidden = active;
  byId("golden-camera").hidden = byId("good-camera").hidden =
    !productList.sources[product.source]?.is_camera;
  byId("belt").hidden = productList.trigger !== "motion";
}

function showSettings() {
  typed = false;
  byId("warnings").textContent = product.warnings.join(" ");
  byId("warnings").hidden = !product.warnings.length;
  const { scale, longest_side: side } = productList.model;
  const placeholder = side ? `fit to ${side} px` : scale;
  Object.assign(byId("scale"), { value: product.scale ?? "", placeholder });
  const { default: usual, range } = productList.false_rejects;
  const inPercent = (share) => share && Number((100 * share).toPrecision(6));
  Object.assign(byId("false-rejects"), {
    value: inPercent(product.false_rejects) ?? "",
    placeholder: inPercent(usual),
    min: inPercent(range[0]),
    max: inPercent(range[1]),
  });
  const fields = Object.entries(productList.model.thresholds).map(([name, usual]) => {
    const limits = { type: "number", min: 0.001, max: 0.999, step: "any" };
    const input = el("input", {
      ...limits,
      name,
      value: product.thresholds[name],
      placeholder: usual.toFixed(2),
    });
    const shown = Object.hasOwn(productList.renamed, name)
      ? `${productList.renamed[name]} (${name})`
      : name;
    return el("label", { class: "setting" }, words(shown), input);
  });
  fill(byId("thresholds"), fields);
}

/** N good boards cannot show a rate below about one in N + 1, so the page says so. */
function showSensitivity({ product: { from_good_boards: taught }, good_boards: boards }) {
  const used = boards.filter((board) => board.used).length;
  byId("sensitivity").hidden = !taught;
  byId("sensitivity-advice").textContent =
    "Higher catches fainter faults, and rejects more good boards. " +
    (used
      ? `It is a rough estimate: ${plural(used, "good board")} cannot confirm a rate ` +
        `under ${percent(1 / (used + 1), used < 100 ? 0 : 1)}.`
      : "");
}

/** Zones lie on the golden board; with none, on the frame, so a recent board stands in. */
async function showPicture() {
  let href = product.golden && goldenAddress(product.name, product.golden);
  const varying = wantVariation && Boolean(product.reference);
  if (varying) href = address(`${route()}/variation`, { v: product.reference });
  if (!href) {
    const board = (await recentBoard(product.name)) ?? (await recentBoard());
    href = board && imageAddress(board);
  }
  const image = (picture = href && (await loadImage(href)));
  viewer.show(image && href, image?.naturalWidth ?? 1, image?.naturalHeight ?? 1);
  const standIn = image ? "No golden board: this is a recent board" : "No picture yet";
  const taught = varying ? "Warmer places may vary more" : "Median of the good boards";
  const untaught = product.golden ? "Golden board" : standIn;
  byId("view-state").textContent = product.reference ? taught : untaught;
  byId("variation").setAttribute("aria-pressed", varying);
  byId("zone-draw").disabled = byId("measure").disabled = !image;
  byId("golden-remove").disabled = !product.golden;
}

async function recentBoard(name) {
  const { boards } = await get("/api/boards", { recipe: name, limit: 20 });
  return boards.find((board) => board.has_image);
}

async function changeGolden(request) {
  const before = product.version;
  product = await request;
  await showPicture();
  const drawnOn = editor.boxes.length || product.geometry;
  offerUndo(
    drawnOn ? "Saved. Check that what is drawn on it still fits." : "Saved the golden board.",
    before,
  );
}

function offerUndo(message, versionBefore) {
  const { name, version } = product;
  async function undo() {
    await post(`/api/changes/${version}/restore?state=before`);
    await load(name);
  }
  toast(message, false, version === versionBefore ? null : undo);
}

function startDrawing(label) {
  const again = editor.drawing && editor.label === label;
  editor.label = label;
  editor.setDrawing(!again);
  viewer.node.scrollIntoView({ block: "nearest" }); // its buttons may be a screen away from it
}

async function suggestScale([left, top, right, bottom]) {
  const pixels = Math.round(Math.sqrt((right - left) * (bottom - top)));
  const { scale } = await get(`${route()}/scale`, { defect_pixels: pixels });
  byId("scale").value = scale;
  byId("scale-advice").textContent =
    `A defect of ${pixels} pixels suggests ${scale}. Save to use it.`;
  typed = true;
}

teachingNews.addEventListener("change", async ({ detail }) => {
  const now = detail.product;
  if (now.name !== product.name) return;
  showSensitivity(detail);
  byId("golden-row").hidden = now.from_good_boards;
  byId("notice").textContent = now.notice;
  byId("notice").hidden = !now.notice;
  if (now.reference === product.reference) return;
  // Teaching may have moved the picture under zones that are not saved, or cleared saved ones.
  const cleared = product.ignore.length > 0 && !now.ignore.length;
  product = now;
  await showPicture();
  if (cleared || !editor.edited) showZones();
  else toast("The picture has changed. Check that the ignore zones still fit.");
});

editor.addEventListener("change", () => {
  if (editor.box?.label === SAMPLE) {
    suggestScale(editor.box.xyxy);
    return editor.undo();
  }
  byId("zone-count").textContent = `Ignore zones · ${editor.boxes.length}`;
  byId("zone-remove").disabled = !editor.box;
  byId("zone-draw").setAttribute("aria-pressed", editor.drawing && editor.label === ZONE);
  byId("measure").setAttribute("aria-pressed", editor.drawing && editor.label === SAMPLE);
});
viewer.node.addEventListener("pointerdown", () => editor.drawing || (editor.label = ZONE));

byId("settings").addEventListener("input", () => (typed = true));
byId("settings").addEventListener("submit", async (event) => {
  event.preventDefault();
  const given = [...new FormData(event.target)].filter(([, value]) => value);
  const before = product.version;
  await put(route(), {
    scale: Number(byId("scale").value) || null,
    thresholds: Object.fromEntries(given.map(([name, value]) => [name, Number(value)])),
    ignore: editor.boxes.map((box) => box.xyxy),
    false_rejects: Number(byId("false-rejects").value) / 100 || null,
  });
  await load(product.name);
  offerUndo(`Saved ${product.name}.`, before);
});

byId("create").addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = new FormData(event.target).get("title").trim();
  if (!name || !mayLeave()) return;
  const { products } = await get("/api/products");
  if (!products.some((one) => one.name === name)) await put(route(name), {});
  event.target.reset();
  await load(name);
});

onClick("activate", async () => {
  if (unsaved()) return toast("Save your changes first.", true);
  const before = productList.active;
  await post(`${route()}/activate`);
  await load(product.name);
  toast(`${product.name} is on the line.`, false, async () => {
    await post(`${route(before)}/activate`);
    await load(product.name);
  });
});
onClick("remove", async () => {
  if (!confirm(`Remove ${product.name}? Verdicts and labels stay, and Changes can restore it.`))
    return;
  await remove(route());
  await load();
});
onClick("golden-camera", () => changeGolden(post(`${route()}/golden`)));
onClick("golden-last", async () => {
  const board = await recentBoard();
  if (!board) return toast("No board has been inspected yet.", true);
  if (confirm(`Is ${boardName(board)} a good ${product.name}, free of defects?`)) {
    await changeGolden(post(`${route()}/golden?board=${board.id}`));
  }
});
onClick("golden-upload", () => byId("golden-file").click());
byId("golden-file").addEventListener("change", async ({ target }) => {
  const [file] = target.files;
  target.value = "";
  if (file) await changeGolden(put(`${route()}/golden`, file));
});
onClick(
  "golden-remove",
  () => confirm("Inspect without a golden board?") && changeGolden(remove(`${route()}/golden`)),
);
onClick("variation", () => {
  wantVariation = !wantVariation;
  showPicture();
});
onClick("zone-draw", () => startDrawing(ZONE));
onClick("zone-remove", () => editor.removeSelected());
onClick("measure", () => {
  startDrawing(SAMPLE);
  if (editor.drawing) toast("On the board, drag a box of a typical defect's size.");
});
onClick("teach-belt", async () => {
  await post("/api/empty-belt");
  toast("The station now knows the empty belt.");
});
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
byId("find").addEventListener("input", showList);
onPictureKeys(viewer, () => {
  editor.label = ZONE;
  return outline.editing ? outline.keys : boxKeys(editor);
});
bindLineSetup({ reload: load, mayLeave, picture: () => picture });

load(new URLSearchParams(location.search).get("product"));
