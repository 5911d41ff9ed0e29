// The dialog that says what taking a change back or restoring would do, and then does it.

import { address, get, post } from "../shared/api.js";
import { closing } from "../shared/ask.js";
import { byId, el, fill, table } from "../shared/dom.js";
import { toast } from "../shared/shell.js";
import { sides, title } from "./change-text.js";

// An earlier reference is taught again before the station answers.
const TEACHING_SECONDS = 3600;
const ACTIONS = {
  undo: { verb: "Take back", scope: "Later changes stay.", done: "Taken back." },
  restore: { verb: "Restore", scope: "This undoes later changes to it too.", done: "Restored." },
};

const dialog = byId("going-back");
const [proceed, problem] = ["proceed", "problem"].map(byId);
let working = false;

function showProblem(message) {
  Object.assign(problem, { textContent: message, hidden: !message });
}

/** Show the plan as it is now. Resolves to its fingerprint, unless there is nothing to do. */
async function preview(route, scope) {
  const { steps, consequences, fingerprint } = await get(route);
  const rows = steps.map((step) => [title(step), ...sides(step)]);
  fill(
    byId("plan"),
    table(["What", "Now", "Afterwards"], rows, "It is like that already."),
    steps.length > 0 && [
      consequences.map((text) => el("p", { class: "notice" }, text)),
      el("small", {}, `${scope} This is recorded as a new change.`),
    ],
  );
  return steps.length > 0 && fingerprint;
}

/** Offer the `undo` or the `restore` of a change. Resolves when the dialog closes. */
export async function goBack(change, action) {
  const { verb, scope, done } = ACTIONS[action];
  const route = `/api/changes/${change.id}/${action}`;
  let fingerprint;

  async function plan() {
    fill(byId("plan"));
    fingerprint = await preview(route, scope).catch(({ message }) => showProblem(message));
    Object.assign(proceed, { textContent: verb, hidden: !fingerprint, disabled: false });
  }

  proceed.onclick = async () => {
    Object.assign(proceed, { textContent: "Working…", disabled: true });
    working = true;
    try {
      await post(address(route, { fingerprint }), undefined, TEACHING_SECONDS);
      dialog.close();
      toast(done);
    } catch ({ message }) {
      showProblem(message);
      if (!dialog.open) toast(message, true);
      await plan();
    } finally {
      working = false;
    }
  };
  byId("going-back-title").textContent = `${verb} · ${title(change)}`;
  showProblem("");
  await plan();
  dialog.showModal();
  await closing(dialog);
}

// The station goes on with it once asked, so Cancel would be untrue.
byId("cancel").addEventListener("click", () => working || dialog.close());
dialog.addEventListener("cancel", (event) => working && event.preventDefault());
