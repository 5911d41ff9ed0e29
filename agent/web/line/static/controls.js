// The top bar of Line, which sets the product, the lot and shadow mode.

import { get, put } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { byId, fill, whenChanged } from "../shared/dom.js";
import { dropFocus } from "../shared/focus.js";
import { options } from "../common/board-parts.js";
import { switchLot, switchProduct } from "../common/switching.js";

const [productList, lotField, shadowSwitch] = ["product", "lot", "shadow-switch"].map(byId);
let line = {};

/** Show the station's state, which it sends every second. */
export function showControls(state) {
  const before = line;
  line = state;
  byId("shadow").hidden = !line.shadow;
  if (shadowSwitch && line.shadow !== before.shadow) {
    const textContent = line.shadow ? "Go live" : "Start shadow mode";
    Object.assign(shadowSwitch, { hidden: false, textContent });
  }
  // A field that a scanner left the cursor in follows too, unless somebody is typing in it.
  if (document.activeElement !== lotField || lotField.value === before.lot)
    if (lotField.value !== line.lot) lotField.value = line.lot;
  if (line.product !== before.product) loadProducts();
}

function showProducts(names) {
  fill(productList, options(names));
}

async function loadProducts() {
  const { active, products } = await get("/api/products");
  const names = products.filter((one) => !one.view_of).map(({ name }) => name);
  whenChanged(showProducts, names);
  productList.value = active;
}

productList.addEventListener("change", async ({ target: { value } }) => {
  try {
    if (await ask(`Inspect the next boards as ${value}?`, "Switch")) await switchProduct(value);
  } finally {
    loadProducts();
  }
});
for (const kind of ["pointerenter", "focus"]) productList.addEventListener(kind, loadProducts);
shadowSwitch?.addEventListener("click", async () => {
  const shadow = !line.shadow;
  const question = shadow
    ? "Start shadow mode? No board will be rejected, however it is judged."
    : "Go live? Boards that do not pass will be rejected.";
  if (await ask(question, shadowSwitch.textContent)) await put("/api/shadow", { shadow });
});
byId("lot-form").addEventListener("submit", (event) => event.preventDefault());
lotField.addEventListener("keydown", ({ key }) => key === "Escape" && (lotField.value = line.lot));
lotField.addEventListener("change", async () => {
  await switchLot(lotField.value.trim());
  if (document.activeElement === lotField) dropFocus(); // or a board's scan would become the lot
});
