// Zoom and pan over an image. Everything inside the SVG is in the image's own pixels.

import { fill, svg } from "../shared/dom.js";

const MAX_ZOOM = 24;
const EDGE_PIXELS = 40; // how far past the image's edge the view may go, to reach a box there
// How far a pointer may slip, in screen pixels, before its press counts as a drag.
const SLIP_PIXELS = { mouse: 4, pen: 8, touch: 16 };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class Viewer extends EventTarget {
  size = [1, 1];
  centre = [0.5, 0.5];
  zoom = 1; // screen pixels for each image pixel
  /** Offered each press first. It returns {move, end, cancel} to take the drag, or nothing. */
  onPress = () => null;
  #pointers = new Map();
  #drag = null;
  #resting = null; // the press, until its pointer has moved further than a slip
  #fitted = true;

  constructor(node) {
    super();
    this.node = node;
    this.backdrop = svg("g");
    this.overlay = svg("g");
    fill(node, this.backdrop, this.overlay);
    node.addEventListener("pointerdown", (event) => this.#press(event));
    node.addEventListener("pointermove", (event) => this.#move(event));
    node.addEventListener("pointerup", (event) => this.#release(event, "end"));
    node.addEventListener("pointercancel", (event) => this.#release(event, "cancel"));
    node.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.#apply())).observe(node);
  }

  show(href, width, height) {
    this.#drag = null; // it began on the picture before
    this.size = [width, height];
    fill(this.backdrop, href && svg("image", { href, width, height }));
    this.fit();
  }

  fit() {
    this.centre = this.size.map((side) => side / 2);
    this.zoom = this.#fittingZoom();
    this.#apply();
    this.#fitted = true;
  }

  /** Zoom while the image point `fixed` stays where it is on the screen. */
  zoomBy(factor, fixed = this.centre) {
    const zoom = clamp(this.zoom * factor, this.#fittingZoom(), MAX_ZOOM);
    this.centre = fixed.map((at, axis) => at + ((this.centre[axis] - at) * this.zoom) / zoom);
    this.zoom = zoom;
    this.#apply();
  }

  panBy(screenX, screenY) {
    this.centre = [this.centre[0] + screenX / this.zoom, this.centre[1] + screenY / this.zoom];
    this.#apply();
  }

  lookAt([left, top, right, bottom]) {
    const room = Math.min(...this.#screenSize()) / (6 * Math.max(right - left, bottom - top));
    this.centre = [(left + right) / 2, (top + bottom) / 2];
    this.zoom = clamp(room, this.#fittingZoom(), MAX_ZOOM);
    this.#apply();
  }

  toImage({ clientX, clientY }) {
    const { x, y, width, height } = this.node.getBoundingClientRect();
    const offset = [clientX - x - width / 2, clientY - y - height / 2];
    return offset.map((pixels, axis) => this.centre[axis] + pixels / this.zoom);
  }

  #screenSize() {
    const { width, height } = this.node.getBoundingClientRect();
    return [width || 1, height || 1];
  }

  #fittingZoom() {
    const screen = this.#screenSize();
    return Math.min(screen[0] / this.size[0], screen[1] / this.size[1]);
  }

  #apply() {
    this.#fitted = false;
    const [width, height] = this.#screenSize().map((side) => side / this.zoom);
    this.centre = [width, height].map((span, axis) => {
      if (span > this.size[axis] - 1) return this.size[axis] / 2;
      const margin = span / 2 - EDGE_PIXELS / this.zoom;
      return clamp(this.centre[axis], margin, this.size[axis] - margin);
    });
    const corner = `${this.centre[0] - width / 2} ${this.centre[1] - height / 2}`;
    this.node.setAttribute("viewBox", `${corner} ${width} ${height}`);
    this.dispatchEvent(new Event("view"));
  }

  #scroll(event) {
    event.preventDefault();
    const pixels = event.deltaMode ? 30 * event.deltaY : event.deltaY;
    this.zoomBy(Math.exp(-pixels / 400), this.toImage(event));
  }

  #press(event) {
    this.node.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, event);
    this.#drag?.cancel(); // a second finger turns whatever began into a pinch
    const alone = this.#pointers.size === 1 && event.button === 0;
    this.#drag = alone ? this.onPress(this.toImage(event), event) : null;
    this.#resting = event;
  }

  #move(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    this.#pointers.set(event.pointerId, event);
    if (this.#drag) return this.#dragTo(event);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      const apart = (one) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
      this.zoomBy(apart(event) / (apart(before) || 1), this.toImage(other));
    } else {
      this.panBy(before.clientX - event.clientX, before.clientY - event.clientY);
    }
  }

  #dragTo(event) {
    const start = this.#resting;
    const slip = SLIP_PIXELS[event.pointerType];
    if (start && Math.hypot(event.x - start.x, event.y - start.y) < slip) return;
    this.#resting = null;
    this.#drag.move(this.toImage(event));
  }

  #release(event, outcome) {
    this.#pointers.delete(event.pointerId);
    this.#drag?.[outcome]();
    this.#drag = null;
  }
}
