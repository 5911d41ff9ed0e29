// The Products page: which product is shown, saving its settings, and keeping it up to date while
// other people and teaching change it.

import { address, get, post, put, remove } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { byId, el, fill, whenChanged } from "../shared/dom.js";
import { markChanged } from "../shared/on-screen.js";
import { toast } from "../shared/shell.js";
import { productRoute } from "../common/board-parts.js";
import { newestOnly } from "../common/newest-only.js";
import { switchProduct } from "../common/switching.js";
import "./golden-board.js";
import { askAboutProduct, followTeaching, teachingNews } from "./good-boards.js";
import { bindLineSetup, showLineSetup } from "./line-setup.js";
import { bindImport } from "./product-file.js";
import * as picture from "./product-picture.js";
import { bindProof } from "./proof.js";
import { showQualification } from "./qualification.js";
import { offerUndo, save } from "./saving.js";
import { isTypedIn, showSensitivity, showSettings, typedSettings } from "./settings-form.js";

const SEARCHED_FROM = 10;
const EDITED_HERE = ["scale", "thresholds", "ignore", "critical", "false_rejects"];

const getNewest = newestOnly();
let list;
let product; // as the station last gave it
let base; // as it was when the form and the zones were filled
let loading = 0;
let saving = false;

const isEdited = () => isTypedIn() || picture.hasUnsavedZones();
const isUnsaved = () => isEdited() || picture.isOutlining();
const mayLeave = async () =>
  !isUnsaved() || ask(`Drop the unsaved changes to ${product.name}?`, "Drop them");
const open = async (name) => ((await mayLeave()) ? load(name) : refresh());
const onClick = (id, handle) => byId(id)?.addEventListener("click", handle);

/** Show a product afresh, and by default the one on the line. */
async function load(name, { keepEdits = false } = {}) {
  loading += 1;
  const answer = await getNewest("/api/products").finally(() => (loading -= 1));
  if (!answer) return;
  const before = product;
  list = answer;
  const named = (wanted) => list.products.find((one) => one.name === wanted);
  product = named(name) ?? named(list.active);
  const isSame = product.name === before?.name;
  if (before && !isSame) markChanged(byId("product"));
  history.replaceState(null, "", address("/products", { product: product.name }) + location.hash);
  if (!(keepEdits && isSame && (isEdited() || picture.isDrawing()))) {
    base = product;
    showSettings(product, list);
    picture.showZones(product);
  } else if (picture.hasUnsavedZones() && product.golden !== before.golden)
    toast("The picture has changed. Check that the ignore zones still fit.");
  const differs = (key) => JSON.stringify(base[key]) !== JSON.stringify(product[key]);
  byId("outdated").hidden = !EDITED_HERE.some(differs);
  showHeading();
  showList();
  showLineSetup(product, list);
  showQualification(product.name);
  await Promise.all([picture.showPicture(product), followTeaching(product.name)]);
}

const refresh = () => load(product.name, { keepEdits: true });

function showHeading() {
  const isActive = product.name === list.active;
  byId("name").textContent = product.name;
  byId("on-line").hidden = !isActive;
  byId("activate").hidden = isActive || Boolean(product.view_of);
  if (byId("remove")) byId("remove").hidden = isActive;
  byId("golden-camera").hidden = byId("good-camera").hidden =
    !list.sources[product.source]?.is_camera;
  byId("belt").hidden = list.trigger !== "motion";
}

function showList() {
  const wanted = byId("find").value.trim().toLowerCase();
  const names = list.products.map(({ name }) => name);
  byId("find").hidden = names.length < SEARCHED_FROM && !wanted;
  const listed = names.filter((name) => name.toLowerCase().includes(wanted));
  whenChanged(showButtons, { listed, chosen: product.name, active: list.active });
}

function showButtons({ listed, chosen, active }) {
  const buttons = listed.map((name) =>
    el(
      "button",
      { value: name, "aria-pressed": String(name === chosen), onclick: () => open(name) },
      el("span", { class: "grow" }, name),
      name === active && el("span", { class: "badge" }, "On the line"),
    ),
  );
  const node = byId("list");
  const current = fill(node, buttons).querySelector('[aria-pressed="true"]');
  if (current) node.scrollTop = current.offsetTop - node.offsetTop - node.clientHeight / 2;
}

teachingNews.addEventListener("change", ({ detail }) => {
  const now = detail.product;
  if (now.name !== product.name) return;
  showSensitivity(detail);
  byId("golden-row").hidden = now.from_good_boards;
  byId("notice").textContent = now.notice;
  byId("notice").hidden = !now.notice;
  const isNews = now.version > product.version || detail.on_line !== (now.name === list.active);
  if (isNews && !loading && !saving) refresh();
});

async function saveSettings(event, ...moreCritical) {
  event.preventDefault();
  if (saving) return;
  const wasEdited = isEdited() || moreCritical.length > 0;
  saving = true;
  try {
    const zones = picture.drawnZones();
    zones.critical.push(...moreCritical);
    const saved = await save(base, put, "", { ...typedSettings(), ...zones });
    const isNew = wasEdited && saved.version !== product.version;
    if (saved.name === product.name) await load(saved.name);
    if (isNew) offerUndo(`Saved ${saved.name}.`, saved, refresh);
    else toast(`Saved ${saved.name}, with no change.`);
  } finally {
    saving = false;
  }
}

byId("settings").addEventListener("submit", saveSettings);
byId("critical-part").addEventListener("submit", async (event) => {
  await saveSettings(event, Object.fromEntries(new FormData(event.target)));
  event.target.reset();
});

byId("create").addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = new FormData(event.target).get("title").trim();
  if (!name || !(await mayLeave())) return;
  const { products } = await get("/api/products");
  if (!products.some((one) => one.name === name)) await put(productRoute(name), {});
  event.target.reset();
  await load(name);
});

onClick("activate", async () => {
  if (isUnsaved()) return toast("Save your changes first.", true);
  await switchProduct(product.name);
  await refresh();
});
onClick("remove", async () => {
  const { name } = product;
  const question = `Remove ${name}? Verdicts and labels stay, and Changes can restore it.`;
  if (!(await askAboutProduct(question, "Remove"))) return;
  await remove(productRoute(name));
  await load();
  toast(`Removed ${name}.`);
});
onClick("show-theirs", () => open(product.name));
onClick("teach-belt", async () => {
  await post("/api/empty-belt");
  toast("The station now knows the empty belt.");
});
addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
byId("find").addEventListener("input", showList);
bindLineSetup({ refresh, open });
bindImport(mayLeave, load);
bindProof(refresh);

load(new URLSearchParams(location.search).get("product"));
