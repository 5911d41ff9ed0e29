// Leads a new station's first user from a first picture to going live.

import { get, remove } from "../shared/api.js";
import { byId, el, fill, whenChanged } from "../shared/dom.js";

const POLL_MILLISECONDS = 3000;
const link = (href, text) => el("a", { href }, text);
const STEPS = {
  picture: [
    "See a picture",
    () =>
      "Put a board under the camera, or a picture in the watched folder, or send one to /api/inspect.",
  ],
  teach: [
    "Teach good boards",
    () => ["Add about 16 good boards on ", link("/products", "Products"), "."],
  ],
  shadow: [
    "Run in shadow mode",
    () =>
      "An admin starts shadow mode above. Verdicts are then recorded, and no board is rejected.",
  ],
  qualify: [
    "Qualify",
    () => [
      link("/label", "Label"),
      " good and defective boards, and then qualify on ",
      link("/products#qualification", "Products"),
      ".",
    ],
  ],
  live: ["Go live", () => "If the qualification is good enough, an admin presses Go live above."],
};

function show({ steps, shown }) {
  const next = Object.keys(STEPS).find((step) => !steps[step]);
  const item = ([step, [title]], index) =>
    el(
      "li",
      { class: steps[step] && "muted", "aria-current": step === next && "step" },
      `${steps[step] ? "✓" : `${index + 1}.`} ${title}`,
    );
  byId("first-steps").hidden = !shown;
  fill(byId("steps"), Object.entries(STEPS).map(item));
  fill(byId("next-step"), next && STEPS[next][1]());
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
