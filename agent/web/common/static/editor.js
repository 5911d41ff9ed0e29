// Drawing, moving and resizing boxes over a Viewer, with undo.
// A box is {label, xyxy}; a model's call also has `confidence`, and `cleared` once found false.

import { fill, svg } from "../shared/dom.js";
import { words } from "../shared/format.js";
import { outline, rectangle } from "./board-parts.js";

const MIN_SIDE = 2;
const CORNERS = [
  [0, 1],
  [2, 1],
  [2, 3],
  [0, 3],
]; // indices into xyxy
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const area = ([left, top, right, bottom]) => (right - left) * (bottom - top);

export class BoxEditor extends EventTarget {
  boxes = [];
  selected = -1;
  drawing = false;
  label = "";
  newSide = 32;
  caption = (box) => words(box.label);
  /** For boxes that touch, where a caption beside one would seem to be its neighbour's. */
  captionsInside = false;
  #history = [];

  constructor(viewer) {
    super();
    this.viewer = viewer;
    viewer.onPress = (point, event) => this.#press(point, event);
    viewer.addEventListener("view", () => this.#draw());
  }

  get box() {
    return this.boxes[this.selected];
  }

  get edited() {
    return this.#history.length > 0;
  }

  load(boxes) {
    this.boxes = structuredClone(boxes);
    this.#history = [];
    this.drawing = false;
    this.select(boxes.length ? 0 : -1);
  }

  select(index) {
    this.selected = index;
    this.#changed();
  }

  setDrawing(drawing) {
    this.drawing = drawing;
    this.#changed();
  }

  /** Make a change that can be undone. */
  change(edit) {
    this.#history.push(this.#snapshot());
    edit();
    this.#changed();
  }

  undo() {
    if (this.edited) Object.assign(this, this.#history.pop());
    this.#changed();
  }

  /** Returns a function that takes back every change that is made to these boxes from now on. */
  checkpoint() {
    const history = this.#history;
    const steps = history.length;
    const before = { ...this.#snapshot(), label: this.label, drawing: this.drawing };
    return () => {
      if (history !== this.#history) return; // other boxes have been loaded
      history.splice(steps);
      Object.assign(this, before);
      this.#changed();
    };
  }

  addAt(point) {
    this.change(() => this.#add(this.#boxAround(point)));
  }

  removeSelected() {
    if (!this.box) return;
    this.change(() => {
      this.boxes.splice(this.selected, 1);
      this.selected = Math.min(this.selected, this.boxes.length - 1);
    });
  }

  moveSelected(dx, dy) {
    this.change(() => (this.box.xyxy = this.#moved(this.box.xyxy, dx, dy)));
  }

  resizeSelected(dx, dy) {
    const [left, top, right, bottom] = this.box.xyxy;
    const corner = [Math.max(right + dx, left + MIN_SIDE), Math.max(bottom + dy, top + MIN_SIDE)];
    this.change(() => (this.box.xyxy = this.#between([left, top], corner)));
  }

  #snapshot() {
    return { boxes: structuredClone(this.boxes), selected: this.selected };
  }

  #add(xyxy) {
    this.selected = this.boxes.push({ label: this.label, xyxy }) - 1;
    this.drawing = false;
  }

  #boxAround([x, y]) {
    const half = Math.min(this.newSide, ...this.viewer.size) / 2;
    return this.#moved([0, 0, 2 * half, 2 * half], x - half, y - half);
  }

  #moved([left, top, right, bottom], dx, dy) {
    const x = clamp(dx, -left, this.viewer.size[0] - right);
    const y = clamp(dy, -top, this.viewer.size[1] - bottom);
    return [left + x, top + y, right + x, bottom + y];
  }

  #between(a, b) {
    const [[left, right], [top, bottom]] = this.viewer.size.map((side, axis) => {
      const low = clamp(Math.min(a[axis], b[axis]), 0, side - MIN_SIDE);
      return [low, clamp(Math.max(a[axis], b[axis]), low + MIN_SIDE, side)];
    });
    return [left, top, right, bottom];
  }

  #press(start, event) {
    const reach = (event.pointerType === "mouse" ? 8 : 20) / this.viewer.zoom;
    if (this.drawing || event.shiftKey) {
      const drag = this.#drag((point, first) => {
        if (first) this.#add([]);
        this.box.xyxy = this.#between(start, point);
      });
      return { ...drag, end: () => drag.end() || this.addAt(start) };
    }
    if (this.box) {
      const { xyxy } = this.box;
      const corners = CORNERS.map(([x, y]) => [xyxy[x], xyxy[y]]);
      // On a small box the corners must leave some of the middle to drag it by.
      const near = Math.min(reach, distance(corners[0], corners[2]) / 3);
      const held = corners.findIndex((corner) => distance(corner, start) <= near);
      const fixed = corners[(held + 2) % 4];
      if (held >= 0) return this.#drag((point) => (this.box.xyxy = this.#between(fixed, point)));
    }
    const index = this.#boxAt(start, reach / 2);
    if (index < 0) return null;
    this.select(index);
    const { xyxy } = this.box;
    return this.#drag(([x, y]) => (this.box.xyxy = this.#moved(xyxy, x - start[0], y - start[1])));
  }

  /** The smallest box under a point, so that one inside another can be reached. */
  #boxAt([x, y], reach) {
    const under = this.boxes.filter(
      ({ xyxy: [left, top, right, bottom] }) =>
        x >= left - reach && x <= right + reach && y >= top - reach && y <= bottom + reach,
    );
    return this.boxes.indexOf(under.sort((a, b) => area(a.xyxy) - area(b.xyxy))[0]);
  }

  /** Follow a drag with `update(point, isFirst)`, as one step of undo. */
  #drag(update) {
    let begun = false;
    return {
      move: (point) => {
        if (!begun) this.#history.push(this.#snapshot());
        update(point, !begun);
        begun = true;
        this.#draw();
      },
      end: () => {
        this.#changed();
        return begun;
      },
      cancel: () => begun && this.undo(),
    };
  }

  #changed() {
    this.#draw();
    this.viewer.node.classList.toggle("drawing", this.drawing);
    this.dispatchEvent(new Event("change"));
  }

  #draw() {
    const pixel = 1 / this.viewer.zoom;
    const shapes = this.boxes.map((box, index) => {
      const { xyxy, cleared, doubt } = box;
      const selected = index === this.selected;
      const handles = CORNERS.map(([x, y]) =>
        rectangle([xyxy[x], xyxy[y], xyxy[x], xyxy[y]], { class: "handle" }, 3.5 * pixel),
      );
      // Near the right edge a caption ends at its box, or the edge would cut it off.
      const endsAtBox = !this.captionsInside && this.viewer.size[0] - xyxy[0] < 140 * pixel;
      const [x, y] = this.captionsInside
        ? [xyxy[0] + 8 * pixel, xyxy[1] + 22 * pixel]
        : [
            xyxy[endsAtBox ? 2 : 0],
            xyxy[1] > 24 * pixel ? xyxy[1] - 8 * pixel : xyxy[3] + 18 * pixel,
          ];
      const text = cleared ? (doubt ? "?" : "false call") : this.caption(box, index);
      return svg(
        "g",
        { class: `mark ${selected ? "selected" : ""} ${cleared ? "cleared" : ""}` },
        outline(xyxy),
        svg("text", { x, y, "font-size": 15 * pixel, "text-anchor": endsAtBox && "end" }, text),
        selected && handles,
      );
    });
    fill(this.viewer.overlay, shapes);
  }
}
