// The top bar of Line, which sets the product, the lot and shadow mode.

import { get, post, put } from "../shared/api.js";
import { byId, fill, whenChanged } from "../shared/dom.js";
import { toast } from "../shared/shell.js";
import { options, productRoute } from "../common/board-parts.js";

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

const activate = (name) => post(`${productRoute(name)}/activate`);

productList.addEventListener("change", async ({ target: { value } }) => {
  const before = line.product;
  try {
    if (!confirm(`Inspect the next boards as ${value}?`)) return;
    await activate(value);
    toast(`${value} is on the line.`, false, () => activate(before));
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
  if (confirm(question)) await put("/api/shadow", { shadow });
});
byId("lot-form").addEventListener("submit", (event) => event.preventDefault());
lotField.addEventListener("keydown", ({ key }) => key === "Escape" && (lotField.value = line.lot));
lotField.addEventListener("change", async () => {
  const [before, lot] = [line.lot, lotField.value.trim()];
  await put("/api/lot", { lot });
  lotField.blur();
  const message = lot ? `The next boards are of lot ${lot}.` : "The next boards have no lot.";
  toast(message, false, lot === before ? null : () => put("/api/lot", { lot: before }));
});
