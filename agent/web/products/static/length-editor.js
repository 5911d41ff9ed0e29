// The dialog in which a known length and the board's origin are marked.

import { get, put, remove } from "../shared/api.js";
import { closing } from "../shared/ask.js";
import { byId, fill, svg } from "../shared/dom.js";
import { productRoute } from "../common/board-parts.js";
import { onPictureKeys } from "../common/picture-keys.js";
import { Viewer } from "../common/viewer.js";
import { save } from "./saving.js";

const CAPTIONS = { start: "One end", end: "The other end", origin: "Origin" };
const REACH_PIXELS = 28;

const dialog = byId("length");
const form = byId("length-form");
const viewer = new Viewer(byId("length-view"));
const buttons = [...form.querySelectorAll("[data-point]")];
let product;
let points;
let selected = "start";
let parts = [];

function draw() {
  if (!points) return;
  const pixel = 1 / viewer.zoom;
  const text = ([x, y], words, more) =>
    svg("text", { x, y, "font-size": 14 * pixel, ...more }, words);
  const [[x1, y1], [x2, y2]] = [points.start, points.end];
  const handle = ([name, [cx, cy]]) =>
    svg("circle", { cx, cy, r: 7 * pixel, class: name === selected && "selected" });
  fill(
    viewer.overlay,
    parts
      .filter(({ xy }) => xy)
      .map(({ xy, designator }) =>
        text(xy, designator, {
          class: "part",
          "text-anchor": "middle",
          "dominant-baseline": "central",
        }),
      ),
    svg(
      "g",
      { class: "board-outline" },
      ["halo", "line"].map((kind) => svg("line", { x1, y1, x2, y2, class: kind })),
      Object.entries(points).map(handle),
    ),
    svg(
      "g",
      { class: "mark" },
      Object.entries(points).map(([name, [x, y]]) =>
        text([x + 10 * pixel, y - 10 * pixel], CAPTIONS[name]),
      ),
    ),
  );
  for (const button of buttons)
    button.setAttribute("aria-pressed", button.dataset.point === selected);
}

function place(point) {
  points[selected] = point;
  draw();
}

async function loadParts() {
  ({ parts } = await get(`${productRoute(product.name)}/parts`));
}

async function send(request) {
  byId("length-problem").hidden = true;
  try {
    product = await request;
    await loadParts();
  } catch ({ message }) {
    return Object.assign(byId("length-problem"), { textContent: message, hidden: false });
  }
  // It stays open to show where the parts fall, which is the check that all is marked rightly.
  if (parts.some(({ xy }) => xy)) draw();
  else dialog.close();
}

viewer.addEventListener("view", draw);
viewer.onPress = ([x, y]) => {
  const gap = (name) => Math.hypot(points[name][0] - x, points[name][1] - y) * viewer.zoom;
  const held = [selected, ...Object.keys(points)].find((name) => gap(name) < REACH_PIXELS);
  if (!held) return null;
  const before = points[(selected = held)];
  return { move: place, end: draw, cancel: () => place(before) };
};
onPictureKeys(viewer, () => ({
  selected: points[selected],
  move: (...by) => place(points[selected].map((at, axis) => at + by[axis])),
}));
for (const button of buttons)
  button.addEventListener("click", () => {
    selected = button.dataset.point;
    viewer.node.focus();
    draw();
  });
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { length_mm: length, x, y, turn, mirrored } = Object.fromEntries(new FormData(form));
  const marked = {
    length_mm: Number(length),
    origin_mm: [x, y].map(Number),
    turn: Number(turn),
    mirrored: Boolean(mirrored),
  };
  send(save(product, put, "/geometry", { ...points, ...marked }));
});
byId("length-remove").addEventListener("click", () => send(save(product, remove, "/geometry")));
byId("length-close").addEventListener("click", () => dialog.close());

/** Open the dialog on `picture`, the golden board or its stand-in. Resolves when it closes. */
export async function editLength(chosen, picture) {
  const { geometry } = chosen;
  const [width, height] = [picture.naturalWidth, picture.naturalHeight];
  const usual = {
    start: [0.2 * width, height / 2],
    end: [0.8 * width, height / 2],
    origin: [0.1 * width, 0.9 * height],
  };
  const {
    start,
    end,
    origin,
    length_mm: length = "",
    origin_mm: [x, y] = ["", ""],
    turn = 0,
    mirrored,
  } = geometry ?? usual;
  [product, points] = [chosen, { start, end, origin }];
  for (const [field, value] of Object.entries({ length_mm: length, x, y, turn }))
    form.elements[field].value = value;
  form.elements.mirrored.checked = Boolean(mirrored);
  byId("length-remove").hidden = !geometry;
  byId("length-problem").hidden = true;
  await loadParts();
  dialog.showModal();
  viewer.show(picture.src, width, height);
  return closing(dialog);
}
