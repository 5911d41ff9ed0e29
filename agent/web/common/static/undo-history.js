// What Undo will take back on a page. It lasts as long as the browser's tab, so it outlives a
// reload and a visit to another page. Someone else who signs in there has a history of their own.

import { post } from "../shared/api.js";

const MOST_STEPS = 100;
const REFUSED_FOR_GOOD = [404, 409, 422];

export class UndoHistory {
  #key = `undo ${location.pathname} ${document.querySelector(".person")?.textContent ?? ""}`;
  #steps = JSON.parse(sessionStorage[this.#key] ?? "[]");

  /** The newest step, if there is one. */
  get last() {
    return this.#steps.at(-1);
  }

  /** A step has the `text` of what was done, and the `route` and `body` that take it back. */
  add(step) {
    this.#keep([...this.#steps, step].slice(-MOST_STEPS));
  }

  /** Take back the newest step, and return the reply. After a network cut it is still there. */
  async undo() {
    const { route, body } = this.last;
    try {
      const reply = await post(route, body);
      this.#keep(this.#steps.slice(0, -1));
      return reply;
    } catch (error) {
      if (REFUSED_FOR_GOOD.includes(error.status)) this.#keep(this.#steps.slice(0, -1));
      error.message = `Not undone: ${error.message}`;
      throw error;
    }
  }

  #keep(steps) {
    this.#steps = steps;
    sessionStorage[this.#key] = JSON.stringify(steps);
  }
}

/** The step that takes back saved labels, each of which is {board, revision}. */
export const labelsStep = (text, labels) => ({
  text,
  route: "/api/labels/undo",
  body: { labels: labels.map(({ board, revision }) => ({ board, revision })) },
});
