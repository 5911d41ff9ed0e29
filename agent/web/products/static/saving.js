// Every save names the version of the product that it changes. The station then keeps what others
// have saved since, and refuses if they changed the same setting.

import { address, post } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { toast } from "../shared/shell.js";
import { productRoute } from "../common/board-parts.js";

const CONFLICT = 412;

/**
 * Call `send(address, body)` for the route `rest` of a product, as the person was shown it.
 * Resolves to the product as it is afterwards.
 */
export async function save({ name, version }, send, rest, body, parameters = {}) {
  const attempt = (overwrite) =>
    send(
      address(productRoute(name) + rest, { ...parameters, base_version: version, overwrite }),
      body,
    );
  try {
    return await attempt();
  } catch (error) {
    const question = `${error.message} Replace theirs with yours?`;
    if (error.status !== CONFLICT || !(await ask(question, "Replace"))) throw error;
    return attempt(true);
  }
}

/** Take back the save that made this version of a product, and keep later ones. */
export const takeBack = ({ version }) => post(`/api/changes/${version}/undo`);

/** Confirm a save, with an Undo that takes back that change alone and then calls `reload`. */
export function offerUndo(message, saved, reload) {
  toast(message, false, async () => {
    await takeBack(saved);
    await reload();
  });
}
