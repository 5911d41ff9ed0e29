// Answers can overtake each other while somebody types or taps, and an older one must not win.

import { get } from "../shared/api.js";

/** Make a `get` that resolves to null if it has been called again before its answer came. */
export function newestOnly() {
  let newest;
  return async (path, parameters) => {
    const asked = (newest = get(path, parameters));
    const answer = await asked;
    return asked === newest ? answer : null;
  };
}
