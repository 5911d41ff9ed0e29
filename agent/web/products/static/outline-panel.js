// The buttons of the Products page that correct a taught product's outline.

import { put, remove } from "../shared/api.js";
import { byId } from "../shared/dom.js";
import { toast } from "../shared/shell.js";
import { followTeaching, teachingNews } from "./good-boards.js";
import { OutlineEditor } from "./outline-editor.js";
import { save } from "./saving.js";

/** Draw the outline on `viewer`, and return its editor. */
export function bindOutline(viewer) {
  const editor = new OutlineEditor(viewer);
  let teaching;
  let base; // the product as it was when the outline was last loaded
  const saved = () => teaching.product.outline ?? teaching.reference?.outline ?? [];

  async function send(request) {
    await request;
    editor.load(editor.corners);
    toast("Saved the outline. The product is taught again.");
    await followTeaching();
  }

  teachingNews.addEventListener("change", ({ detail }) => {
    const sameProduct = teaching?.product.name === detail.product.name;
    teaching = detail;
    if (editor.editing && sameProduct && teaching.reference) return;
    base = teaching.product;
    editor.load(saved());
  });
  editor.addEventListener("change", () => {
    const { product, reference } = teaching;
    byId("outline-row").hidden = !reference;
    byId("outline-state").textContent = `Outline · ${product.outline ? "corrected" : "automatic"}`;
    byId("outline-edit").hidden = byId("variation").hidden = editor.editing;
    byId("outline-automatic").hidden = editor.editing || !product.outline;
    for (const node of document.querySelectorAll(".while-outlining")) node.hidden = !editor.editing;
    byId("zone-row").hidden = editor.editing;
    byId("corner-remove").disabled = !editor.canRemove;
  });
  const actions = {
    "outline-edit": () => {
      editor.load(saved(), true);
      viewer.node.focus({ preventScroll: true }); // this button is hidden now
    },
    "outline-cancel": () => editor.load(saved()),
    "corner-remove": () => editor.removeSelected(),
    "outline-save": () => send(save(base, put, "/outline", { corners: editor.corners })),
    "outline-automatic": () => send(save(base, remove, "/outline")),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  return editor;
}
