// The board's outline over a Viewer. While editing, its corners can be dragged, added and removed.

import { fill, svg } from "../shared/dom.js";

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export class OutlineEditor extends EventTarget {
  corners = [];
  selected = -1;
  editing = false;
  #layer = svg("g", { class: "board-outline" });

  /** While editing, it takes the viewer's presses from whatever had them before. */
  constructor(viewer) {
    super();
    this.viewer = viewer;
    viewer.node.append(this.#layer);
    const other = viewer.onPress;
    viewer.onPress = (point, event) =>
      this.editing ? this.#press(point, event) : other(point, event);
    viewer.addEventListener("view", () => this.#draw());
  }

  get canRemove() {
    return this.selected >= 0 && this.corners.length > 3;
  }

  load(corners, editing = false) {
    Object.assign(this, { corners: structuredClone(corners), editing, selected: -1 });
    this.#changed();
  }

  removeSelected() {
    if (this.canRemove) this.load(this.corners.toSpliced(this.selected, 1), true);
  }

  /** For `onPictureKeys`. Enter adds a corner after the selected one. */
  get keys() {
    const select = (index) => {
      this.selected = index % this.corners.length;
      this.#changed();
    };
    const at = Math.max(this.selected, 0);
    return {
      selected: this.corners[at],
      move: (...by) => {
        this.corners[at] = this.#moved(this.corners[at], by);
        select(at);
      },
      Enter: () => {
        this.corners.splice(at + 1, 0, this.#middles()[at]);
        select(at + 1);
      },
      PageDown: () => select(this.selected + 1),
      Delete: () => this.removeSelected(),
    };
  }

  #moved(corner, by) {
    return this.viewer.size.map((side, axis) =>
      Math.min(Math.max(corner[axis] + by[axis], 0), side),
    );
  }

  /** The middle of each side, from the corner of the same index to the next. */
  #middles() {
    return this.corners.map(([x, y], index) => {
      const [nextX, nextY] = this.corners[(index + 1) % this.corners.length];
      return [(x + nextX) / 2, (y + nextY) / 2];
    });
  }

  #press(start, event) {
    const reach = (event.pointerType === "mouse" ? 12 : 24) / this.viewer.zoom;
    const before = structuredClone(this.corners);
    const points = [...this.corners, ...this.#middles()];
    const gaps = points.map((point) => distance(point, start));
    const nearest = gaps.indexOf(Math.min(...gaps));
    if (gaps[nearest] > reach) return null;
    const held = points[nearest];
    this.selected = nearest < before.length ? nearest : nearest - before.length + 1;
    if (nearest >= before.length) this.corners.splice(this.selected, 0, held);
    this.#changed();
    return {
      move: (point) => {
        this.corners[this.selected] = this.#moved(held, [point[0] - start[0], point[1] - start[1]]);
        this.#draw();
      },
      end: () => this.#changed(),
      cancel: () => this.load(before, true),
    };
  }

  #changed() {
    this.#draw();
    this.dispatchEvent(new Event("change"));
  }

  #draw() {
    const points = this.corners.join(" ");
    const dot = ([cx, cy], pixels, kind) =>
      svg("circle", { cx, cy, r: pixels / this.viewer.zoom, class: kind });
    fill(
      this.#layer,
      ["halo", "line"].map((kind) => svg("polygon", { points, class: kind })),
      this.editing && [
        this.#middles().map((middle) => dot(middle, 4, "middle")),
        this.corners.map((corner, index) =>
          dot(corner, 7, index === this.selected ? "corner selected" : "corner"),
        ),
      ],
    );
  }
}
