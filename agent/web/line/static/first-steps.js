// Leads a new station's first user from a first picture to going live.

import { address, get, remove } from "../shared/api.js";
import { byId, el, fill, whenChanged } from "../shared/dom.js";

const POLL_MILLISECONDS = 3000;
const link = (href, text) => el("a", { href }, text);
const productsLink = (product, part = "") =>
  link(address("/products", { product }) + part, "Products");
/** Each step's title, and what to do for it on a product. */
const STEPS = {
  picture: [
    "See a picture",
    () =>
      "Put a board under the camera, or a picture in the watched folder, or send one to /api/inspect.",
  ],
  teach: [
    "Teach good boards",
    (product) => ["On ", productsLink(product), `, add about 16 good boards to ${product}.`],
  ],
  on_line: ["Put it on the line", (product) => `Choose ${product} as the product above.`],
  shadow: [
    "Run in shadow mode",
    () =>
      "An admin starts shadow mode above. Verdicts are then recorded, and no board is rejected.",
  ],
  qualify: [
    "Qualify",
    (product) => [
      link("/label", "Label"),
      ` good and defective boards of ${product}, and then qualify it on `,
      productsLink(product, "#qualification"),
      ".",
    ],
  ],
  live: ["Go live", () => "If the qualification is good enough, an admin presses Go live above."],
};

function show({ product, steps, shown }) {
  const next = Object.keys(STEPS).find((step) => !steps[step]);
  const item = ([step, [title]], index) =>
    el(
      "li",
      { class: steps[step] && "muted", "aria-current": step === next && "step" },
      `${steps[step] ? "✓" : `${index + 1}.`} ${title}`,
    );
  byId("first-steps").hidden = !shown;
  byId("steps-product").textContent = product;
  fill(byId("steps"), Object.entries(STEPS).map(item));
  fill(byId("next-step"), next && STEPS[next][1](product));
}

async function follow() {
  const state = await get("/api/first-steps").catch(() => null); // a lost connection has its banner
  if (state) whenChanged(show, state);
  if (state?.shown !== false) setTimeout(follow, POLL_MILLISECONDS);
}

byId("hide-steps")?.addEventListener("click", async () => {
  await remove("/api/first-steps");
  byId("first-steps").hidden = true;
});
follow();
