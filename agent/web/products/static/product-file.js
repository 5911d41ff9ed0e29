// Importing a product file on Products, with its progress and its result.

import { address, get, upload } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { byId } from "../shared/dom.js";
import { percent, plural } from "../shared/format.js";
import { productRoute } from "../common/board-parts.js";

// A product file may hold gigabytes of pictures.
const IMPORT_SECONDS = 3600;
const NAME_IN_USE = 409;

const [button, state, bar] = ["import", "import-state", "import-progress"].map(byId);
let importing = false;

function say(text, tone = "") {
  Object.assign(state, { textContent: text, className: tone, hidden: false });
}

function send(file, replace) {
  const onProgress = (share) => {
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value"); // the station cannot tell how long checking takes
    say(share < 1 ? `Sending ${file.name}: ${percent(share, 0)}` : `Checking ${file.name}…`);
  };
  onProgress(0);
  return upload(address("/api/product-file", { replace }), file, IMPORT_SECONDS, onProgress);
}

async function sendOrReplace(file) {
  try {
    return await send(file);
  } catch (error) {
    const question = `${error.message} Replace it? Its history keeps what it was.`;
    if (error.status !== NAME_IN_USE || !(await ask(question, "Replace"))) throw error;
    return send(file, true);
  }
}

/** What came with the product, and what is left to do. */
async function result(name) {
  const { active, products } = await get("/api/products");
  const views = products.filter((one) => [one.name, one.view_of].includes(name));
  const taught = await Promise.all(views.map((one) => get(`${productRoute(one.name)}/teaching`)));
  const boards = taught.flatMap((one) => one.good_boards).length;
  return [
    `Imported ${name}, with ${plural(views.length, "view")} and ${plural(boards, "good board")}.`,
    taught.some((one) => !["taught", "none"].includes(one.state)) && "It is being taught again.",
    name === active ? "It is on the line." : "It is not on the line yet.",
  ]
    .filter(Boolean)
    .join(" ");
}

/** `show(name)` is called with the imported product. */
export function bindImport(mayLeave, show) {
  button.addEventListener("click", () => importing || byId("import-file").click());
  byId("import-file").addEventListener("change", async ({ target }) => {
    const [file] = target.files;
    target.value = "";
    if (!file || !(await mayLeave())) return;
    let imported;
    [importing, bar.hidden] = [true, false];
    try {
      imported = await sendOrReplace(file);
    } catch ({ message, status }) {
      const outcome = status ? "was not imported" : "may not have been imported; see Changes";
      return say(`${file.name} ${outcome}. ${message}`, "notice bad");
    } finally {
      [importing, bar.hidden] = [false, true];
    }
    await show(imported.name);
    say(await result(imported.name));
  });
  addEventListener("beforeunload", (event) => importing && event.preventDefault());
}
