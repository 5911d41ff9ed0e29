// The card on Products that fits a product to its line, and the product's file.

import { address, get, post, put, remove } from "../shared/api.js";
import { byId, fill } from "../shared/dom.js";
import { plural } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import { options, productRoute } from "../common/board-parts.js";
import { followCamera } from "./camera-setup.js";
import { editLength } from "./length-editor.js";
import { editPanel } from "./panel-editor.js";

// A product file may hold gigabytes of pictures.
const IMPORT_SECONDS = 3600;

let product;
let sources;

const route = (rest) => productRoute(product.name) + rest;

export async function showLineSetup(chosen, list) {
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
  byId("parts-side").value = /bottom/i.test(product.view) ? "bottom" : "top";
  offerNegatedX();
  fill(
    byId("add-view").elements.source,
    options(Object.keys(sources), (table) => table || "the main source"),
  );
  for (const field of byId("changeover").querySelectorAll("input"))
    field.value = product[field.name] ?? "";
  byId("parts-state").textContent = "Parts";
  const { parts } = await get(route("/parts"));
  const idle = parts.length && !geometry ? ", unused until a length is marked" : "";
  byId("parts-state").textContent = `Parts · ${parts.length || "none"}${idle}`;
}

/** `page` gives {reload(name), mayLeave(), picture()}. Each action here reloads the product. */
export function bindLineSetup(page) {
  const on = (id, kind, action) =>
    byId(id).addEventListener(kind, async (event) => {
      event.preventDefault();
      if (page.mayLeave()) await page.reload((await action(event.target))?.name ?? product.name);
    });
  const onFile = (id, action) =>
    on(id, "change", (input) => {
      const [file] = input.files;
      input.value = "";
      return file && action(file);
    });

  on("panel-open", "click", () => editPanel(product, sources[product.source]?.is_camera));
  on("length-open", "click", () =>
    page.picture() ? editLength(product, page.picture()) : toast("Teach the product first.", true),
  );
  byId("parts-side").addEventListener("change", offerNegatedX);
  on("parts-remove", "click", () => remove(route("/parts")));
  onFile("parts-file", (file) => {
    const choice = (id) => byId(`parts-${id}`).value;
    const query = { side: choice("side"), unit: choice("unit"), negated_x: choice("negated") };
    return put(address(route("/parts"), { ...query, file_name: file.name.slice(-200) }), file);
  });
  on("add-view", "submit", async (form) => {
    const wanted = Object.fromEntries(new FormData(form));
    const view = await post(route("/views"), {
      ...wanted,
      first_view: wanted.view.trim() === "top" ? "bottom" : "top",
    });
    form.reset();
    return view;
  });
  on("changeover", "submit", async (form) => {
    const {
      number,
      serial_pattern: pattern,
      view_seconds: seconds,
    } = Object.fromEntries(new FormData(form));
    await put(route("/changeover"), {
      number: Number(number) || null,
      serial_pattern: pattern,
      view_seconds: Number(seconds) || null,
    });
    toast(`Saved ${product.name}.`);
  });
  onFile("import-file", async (file) => {
    try {
      return await put("/api/product-file", file, IMPORT_SECONDS);
    } catch (error) {
      if (error.status !== 409) throw error;
      const replace = confirm(`${error.message} Replace it? Its history keeps what it was.`);
      return replace ? put("/api/product-file?replace=true", file, IMPORT_SECONDS) : null;
    }
  });
  for (const [button, input] of [
    ["parts-upload", "parts-file"],
    ["import", "import-file"],
  ])
    byId(button).addEventListener("click", () => byId(input).click());
}

function offerNegatedX() {
  byId("parts-negated").hidden = byId("parts-side").value !== "bottom";
}
