// The pieces that several pages use to show a board.

import { address } from "../shared/api.js";
import { badge, el, svg } from "../shared/dom.js";
import { words } from "../shared/format.js";

export const VERDICTS = {
  pass: { sign: "✓", text: "Pass", tone: "" },
  fail: { sign: "✕", text: "Fail", tone: "bad" },
  error: { sign: "!", text: "Not inspected", tone: "warn" },
  skipped: { sign: "–", text: "Crossed out", tone: "" },
  imported: { sign: "↓", text: "Imported", tone: "" },
};

export function boardName({ serial, source, id, position }) {
  return serial || `${source || `Board ${id}`}${position ? `, position ${position}` : ""}`;
}

/** Where a board was, such as "panel P7, position 3, bottom". Empty on a simple line. */
export const whereOn = ({ panel, position, view }) =>
  [panel && `panel ${panel}`, position && `position ${position}`, view].filter(Boolean).join(", ");

/** A defect's class, with its place in millimetres and its nearest part where those are known. */
export function describeDefect({ label, x_mm: x, y_mm: y, designator }) {
  const place = x == null ? "" : ` at ${x.toFixed(1)}, ${y.toFixed(1)} mm`;
  return `${words(label)}${place}${designator ? `, near ${designator}` : ""}`;
}

export const cropAddress = (id, [left, top, right, bottom], more, kind = "crop") =>
  address(`/api/boards/${id}/${kind}`, { left, top, right, bottom, ...more });

// The uid keeps a browser from showing another database's board of the same number.
export const imageAddress = (board, side) =>
  address(`/api/boards/${board.id}/image`, { side, v: board.uid });

export const productRoute = (name) => `/api/products/${encodeURIComponent(name)}`;

export const goldenAddress = (name, golden) =>
  address(`${productRoute(name)}/golden`, { v: golden });

export const thumbnail = (src, name) => [
  el("img", { loading: "lazy", src, alt: "" }),
  el("small", {}, name),
];

export function verdictBadge(verdict) {
  const { sign, text, tone } = VERDICTS[verdict];
  return badge(`${sign} ${text}`, tone);
}

/** Names with their counts, such as "spur (2), short". */
function counted(names) {
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].map(([name, n]) => words(name) + (n > 1 ? ` (${n})` : "")).join(", ");
}

/** What the station found wrong with a board, in a few words. */
export function summary(board) {
  const defects = [board, ...board.other_views].flatMap((view) => view.defects);
  return [board.reason, counted(defects.map(({ label }) => label))].filter(Boolean).join("; ");
}

const FINDINGS = {
  defective: ["✕ Found defective", "bad"],
  good: ["✓ Found good"],
  open: ["Partly reviewed"],
};

/** What technicians found on a board, and who they were. Null if no label stands. */
export function finding({ finding: found }) {
  if (!found) return null;
  const details = [counted(found.defects), `by ${found.authors.join(", ")}`].filter(Boolean);
  return el("span", {}, badge(...FINDINGS[found.state]), " ", details.join(", "));
}

export function rectangle([left, top, right, bottom], attributes, margin = 0) {
  const size = { width: right - left + 2 * margin, height: bottom - top + 2 * margin };
  return svg("rect", { x: left - margin, y: top - margin, ...size, ...attributes });
}

/** A light line on a dark one, which shows on any colour of board. */
export const outline = (xyxy, margin = 0) =>
  ["halo", "line"].map((kind) => rectangle(xyxy, { class: kind }, margin));

/** Resolves to the loaded image, or to null when there is none. */
export async function loadImage(source) {
  const image = new Image();
  image.src = source;
  return image.decode().then(
    () => image,
    () => null,
  );
}

/** A board with its calls, numbered, and around them the boxes that a technician `labelled`. */
export function picture(board, href, labelled = []) {
  const { width, height } = board;
  const unit = Math.max(width, height) / 45;
  const marks = board.defects.map(({ xyxy }, index) => {
    const x = Math.min(xyxy[2] + 0.4 * unit, width - unit);
    const y = Math.max(xyxy[1] - 0.2 * unit, unit);
    const number = svg("text", { x, y, "font-size": 1.3 * unit }, index + 1);
    return svg("g", { class: "mark" }, outline(xyxy, unit / 5), number);
  });
  const labels = labelled.map(({ xyxy, label }) => {
    const isLeft = xyxy[0] < width / 2;
    const y = Math.min(xyxy[3] + 2 * unit, height - 0.3 * unit);
    const place = { x: xyxy[isLeft ? 0 : 2], y, "text-anchor": isLeft ? "start" : "end" };
    const name = svg("text", { ...place, "font-size": 1.3 * unit }, words(label));
    return svg("g", { class: "mark labelled" }, outline(xyxy, 0.7 * unit), name);
  });
  const image = svg("image", { href, width, height });
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" }, image, marks, labels);
}

/** One box, enlarged, with some of the board around it. */
export function crop(board, href, xyxy) {
  const [left, top, right, bottom] = xyxy;
  const longest = Math.max(right - left, bottom - top);
  const whole = Math.max(board.width, board.height);
  const side = Math.max(Math.min(2.2 * longest, whole), longest, 40);
  // The square stays inside the picture, or else has the picture at its middle.
  const start = (middle, size) =>
    side > size ? (size - side) / 2 : Math.min(Math.max(middle - side / 2, 0), size - side);
  const [x, y] = [start((left + right) / 2, board.width), start((top + bottom) / 2, board.height)];
  const viewBox = `${x} ${y} ${side} ${side}`;
  return svg(
    "svg",
    { viewBox, class: "crop" },
    svg("image", { href, width: board.width, height: board.height }),
    svg("g", { class: "mark" }, outline(xyxy, side / 30)),
  );
}

export const options = (values, text = (value) => value) =>
  values.map((value) => el("option", { value }, text(value)));
