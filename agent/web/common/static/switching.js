// Switching the line's product or lot, with an Undo that leaves a colleague's later switch alone.

import { ApiError, get, post, put } from "../shared/api.js";
import { toast } from "../shared/shell.js";
import { productRoute } from "./board-parts.js";

const present = async (setting) => (await get("/api/status"))[setting];

async function switchTo(setting, value, set, message) {
  const before = await present(setting);
  await set(value);
  async function undo() {
    const now = await present(setting);
    if (now !== value)
      throw new ApiError(`Not undone: the ${setting} has been changed since, to "${now}".`, 409);
    await set(before);
  }
  toast(message, false, before === value ? null : undo);
}

/** Put a product on the line. */
export function switchProduct(name) {
  const activate = (wanted) => post(`${productRoute(wanted)}/activate`);
  return switchTo("product", name, activate, `${name} is on the line.`);
}

/** Set the lot of the next boards. It may be empty. */
export function switchLot(lot) {
  const message = lot ? `The next boards are of lot ${lot}.` : "The next boards have no lot.";
  return switchTo("lot", lot, (wanted) => put("/api/lot", { lot: wanted }), message);
}
