// The form on Products with the sensitivity, the scale and the thresholds.

import { get } from "../shared/api.js";
import { byId, el, fill, whenChanged } from "../shared/dom.js";
import { percent, plural, words } from "../shared/format.js";
import { productRoute } from "../common/board-parts.js";
import { newestOnly } from "../common/newest-only.js";
import { inPercent } from "../common/product-settings.js";

const form = byId("settings");
const getNewest = newestOnly();
let productName;
let filledWith;

/** The form's values, as the station's route takes them. */
export function typedSettings() {
  const given = [...new FormData(form)].filter(([, value]) => value);
  return {
    scale: Number(byId("scale").value) || null,
    thresholds: Object.fromEntries(given.map(([name, value]) => [name, Number(value)])),
    false_rejects: Number((byId("false-rejects").value / 100).toPrecision(12)) || null,
  };
}

export const isTypedIn = () =>
  Boolean(filledWith) && filledWith !== JSON.stringify(typedSettings());

/** Fill the form. `list` is the answer of /api/products, which has the defaults. */
export function showSettings(product, list) {
  byId("warnings").textContent = product.warnings.join(" ");
  byId("warnings").hidden = !product.warnings.length;
  const { scale, longest_side: side, thresholds } = list.model;
  const placeholder = side ? `fit to ${side} px` : scale;
  Object.assign(byId("scale"), { value: product.scale ?? "", placeholder });
  const { default: usual, range } = list.false_rejects;
  Object.assign(byId("false-rejects"), {
    value: product.false_rejects ? inPercent(product.false_rejects) : "",
    placeholder: inPercent(usual),
    min: inPercent(range[0]),
    max: inPercent(range[1]),
  });
  whenChanged(showThresholdFields, { thresholds, renamed: list.renamed });
  const own = new Map(Object.entries(product.thresholds));
  for (const field of byId("thresholds").querySelectorAll("input"))
    field.value = own.get(field.name) ?? "";
  filledWith = JSON.stringify(typedSettings());
  productName = product.name;
  showScaleAdvice(productName);
}

function showThresholdFields({ thresholds, renamed }) {
  const fields = Object.entries(thresholds).map(([name, usual]) => {
    const limits = { type: "number", min: 0.001, max: 0.999, step: "any" };
    const input = el("input", { ...limits, name, placeholder: usual.toFixed(2) });
    const shown = Object.hasOwn(renamed, name) ? `${renamed[name]} (${name})` : name;
    return el("label", { class: "setting" }, words(shown), input);
  });
  fill(byId("thresholds"), fields);
}

async function showScaleAdvice(name) {
  const { scale, defects } = await get(`${productRoute(name)}/scale`);
  if (name !== productName) return;
  byId("scale-advice").textContent = scale
    ? `The ${plural(defects, "defect")} labelled on this product suggest ${scale}.`
    : "Pictures are resized by this factor, so that a typical defect is about 32 pixels across.";
}

/** Type in the scale that suits a defect of this box's size. */
export async function suggestScale([left, top, right, bottom]) {
  const pixels = Math.round(Math.sqrt((right - left) * (bottom - top)));
  const answer = await getNewest(`${productRoute(productName)}/scale`, { defect_pixels: pixels });
  if (!answer) return;
  const { scale } = answer;
  byId("scale").value = scale;
  byId("scale-advice").textContent =
    `A defect of ${pixels} pixels suggests ${scale}. Save to use it.`;
}

/** Show the sensitivity, with the caution that N good boards confirm no rate under 1 in N + 1. */
export function showSensitivity({ product: { from_good_boards: taught }, good_boards: boards }) {
  const used = boards.filter((board) => board.used).length;
  byId("sensitivity").hidden = !taught;
  byId("sensitivity-advice").textContent =
    "Higher catches fainter faults, and rejects more good boards. " +
    (used
      ? `It is a rough estimate: ${plural(used, "good board")} cannot confirm a rate ` +
        `under ${percent(1 / (used + 1), used < 100 ? 0 : 1)}.`
      : "");
}
