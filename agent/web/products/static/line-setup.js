// The card on Products that fits a product to its line: panel, length, parts, views, changeover.

import { address, get, post, put, remove } from "../shared/api.js";
import { byId, fill } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import { options, productRoute } from "../common/board-parts.js";
import { followCamera } from "./camera-setup.js";
import { editLength } from "./length-editor.js";
import { editPanel } from "./panel-editor.js";
import { shownPicture } from "./product-picture.js";
import { offerUndo, save } from "./saving.js";

let product;
let sources;
let typedOver = null; // the product as it was when somebody began to type its changeover

const route = (rest) => productRoute(product.name) + rest;

/** Show a product. What is chosen or typed in the card stays, unless it is another product. */
export async function showLineSetup(chosen, list) {
  const isAnother = chosen.name !== product?.name;
  [product, sources] = [chosen, list.sources];
  const { name, panel, geometry, view_of: parent } = product;
  const views = list.products.filter((one) => one.view_of === name).map(({ view }) => view);
  const boards = panel?.positions.length;
  followCamera(product.source, sources[product.source]?.is_camera);
  byId("history").href = address("/changes", { subject: name });
  Object.assign(byId("export"), { href: route("/file"), hidden: Boolean(parent) });
  byId("panel-state").textContent = `Panel · ${boards ? plural(boards, "board") : "none"}`;
  byId("length-state").textContent =
    `Known length · ${geometry ? `${geometry.length_mm} mm` : "none"}`;
  byId("views-state").textContent =
    `Views · ${views.length ? [product.view, ...views].join(", ") : "one"}`;
  byId("add-view").hidden = byId("changeover").hidden = Boolean(parent);
  byId("parts-remove").hidden = !product.placements;
  if (isAnother) {
    typedOver = null;
    byId("parts-side").value = /bottom/i.test(product.view) ? "bottom" : "top";
    offerNegatedX();
    byId("parts-state").textContent = "Parts";
    fill(
      byId("add-view").elements.source,
      options(Object.keys(sources), (table) => table || "the main source"),
    );
  }
  if (!typedOver)
    for (const field of byId("changeover").querySelectorAll("input"))
      field.value = product[field.name] ?? "";
  const { parts } = await get(route("/parts"));
  if (chosen !== product) return;
  const idle = parts.length && !geometry ? ", unused until a length is marked" : "";
  byId("parts-state").textContent = `Parts · ${parts.length || "none"}${idle}`;
}

/** `page` gives {refresh(), open(name)}. The page is refreshed after each action here. */
export function bindLineSetup(page) {
  const on = (id, kind, action) =>
    byId(id).addEventListener(kind, async (event) => {
      event.preventDefault();
      await action(event.target);
      await page.refresh();
    });

  byId("panel-open").addEventListener("click", () =>
    editPanel(product, sources[product.source]?.is_camera, page.refresh),
  );
  on("length-open", "click", () =>
    shownPicture() ? editLength(product, shownPicture()) : toast("Teach the product first.", true),
  );
  on("parts-remove", "click", async () =>
    offerUndo("Removed the parts.", await save(product, remove, "/parts"), page.refresh),
  );
  byId("parts-side").addEventListener("change", offerNegatedX);
  byId("parts-upload").addEventListener("click", () => byId("parts-file").click());
  on("parts-file", "change", (input) => {
    const [file] = input.files;
    input.value = "";
    const [side, unit, negated] = ["side", "unit", "negated"].map((id) => byId(`parts-${id}`).value);
    const parameters = { side, unit, negated_x: negated, file_name: file?.name.slice(-200) };
    return file && save(product, put, "/parts", file, parameters);
  });
  on("add-view", "submit", async (form) => {
    const wanted = Object.fromEntries(new FormData(form));
    const view = await post(route("/views"), {
      ...wanted,
      first_view: wanted.view.trim() === "top" ? "bottom" : "top",
    });
    form.reset();
    await page.open(view.name);
  });
  byId("changeover").addEventListener("input", () => (typedOver ??= product));
  on("changeover", "submit", async (form) => {
    const typed = Object.fromEntries(new FormData(form));
    const { name } = await save(typedOver ?? product, put, "/changeover", {
      number: Number(typed.number) || null,
      serial_pattern: typed.serial_pattern,
      view_seconds: Number(typed.view_seconds) || null,
    });
    typedOver = null;
    toast(`Saved ${name}.`);
  });
}

function offerNegatedX() {
  byId("parts-negated").hidden = byId("parts-side").value !== "bottom";
}
