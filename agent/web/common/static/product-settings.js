// A product's settings in words, for its history and for records.

import { percent, plural, words } from "../shared/format.js";

const rounded = (numbers) => `[${numbers.flat().map(Math.round).join(", ")}]`;

/** By heading. A setting that is not made is empty. */
export function describeSettings(product) {
  const { thresholds, ignore, outline, panel, geometry } = product;
  const positions = panel?.positions.map(
    ({ xyxy, turn }) => rounded(xyxy) + (turn ? ` ${turn}°` : ""),
  );
  const texts = {
    Scale: product.scale,
    Thresholds: Object.entries(thresholds)
      .map(([name, value]) => `${words(name)} ${value}`)
      .join(", "),
    "Expected false rejects": product.false_rejects && percent(product.false_rejects),
    "Ignore zones": ignore.map(rounded).join(" "),
    "Needs good boards": product.from_good_boards && "yes",
    Reference: product.reference,
    "Golden board": product.golden,
    Outline: outline && rounded(outline),
    Number: product.number,
    "Serial pattern": product.serial_pattern,
    View: product.view + (product.source && ` from ${product.source}`),
    "Wait for views": product.view_seconds && `${product.view_seconds} s`,
    Panel:
      panel && `${plural(positions.length, "board")} on ${panel.picture} ${positions.join(" ")}`,
    "Known length":
      geometry &&
      `${geometry.length_mm} mm along ${rounded([geometry.start, geometry.end])}; ${rounded(geometry.origin)} is ` +
        `${geometry.origin_mm.join(", ")} mm; turned ${geometry.turn}°${geometry.mirrored ? ", mirrored" : ""}`,
    "Pick-and-place file": product.placements,
  };
  return Object.fromEntries(
    Object.entries(texts).map(([name, text]) => [name, String(text || "")]),
  );
}
