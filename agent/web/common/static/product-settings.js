// A product's settings in words, for its history and for records.

import { plural, words } from "../shared/format.js";

const THRESHOLD = "Threshold of ";
const DEFAULTS = {
  Scale: "the model's",
  "Expected false rejects": "the default",
  "Needs good boards": "no",
  Outline: "automatic",
  View: "the only one",
  "Wait for views": "the default",
};

const rounded = (numbers) => `[${numbers.flat().map(Math.round).join(", ")}]`;

/** A share in percent, without the digits that floating point adds. */
export const inPercent = (share) => Number((100 * share).toPrecision(12));

/** What holds for a heading of `describeSettings` while that setting is not made. */
export const unsetText = (heading) =>
  heading.startsWith(THRESHOLD) ? "the model's" : (DEFAULTS[heading] ?? "none");

/** The settings that are made, by heading. */
export function describeSettings(product) {
  const { thresholds, ignore, outline, panel, geometry } = product;
  const positions = panel?.positions.map(
    ({ xyxy, turn }) => rounded(xyxy) + (turn ? ` ${turn}°` : ""),
  );
  const texts = {
    Scale: product.scale,
    ...Object.fromEntries(
      Object.entries(thresholds).map(([name, value]) => [THRESHOLD + words(name), value]),
    ),
    "Expected false rejects": product.false_rejects && `${inPercent(product.false_rejects)}%`,
    "Ignore zones": ignore.map(rounded).join(" "),
    "Critical zones": product.critical
      ?.map(({ xyxy, designator }) => designator + rounded(xyxy))
      .join(" "),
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
  return Object.fromEntries(Object.entries(texts).filter(([, text]) => text));
}
