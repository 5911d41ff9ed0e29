// Which key does what on the Label page. The help dialog is made from the same table.

import { byId, el, fill, table } from "../shared/dom.js";
import { dropFocus } from "../shared/focus.js";
import { takeKeys } from "../common/scanner.js";

const KEYS = [
  { keys: ["Enter"], action: "save", help: "Confirm the boxes as shown, and go to the next board" },
  { keys: ["x"], action: "good", help: "The board is good: clear every call and go on" },
  {
    keys: ["a"],
    action: "teach",
    help: "As X, and add it to the product's good boards, so that the same call does not return",
  },
  {
    keys: ["f", "Delete", "Backspace"],
    shown: ["F"],
    action: "falseCall",
    help: "Mark the box a false call, or remove one that you drew",
  },
  {
    keys: [..."123456789lu"],
    shown: ["1", "…", "9", "L", "U"],
    action: "classByKey",
    help: "Set the box's class; L is large fault, and U is unknown",
  },
  {
    keys: ["t"],
    action: "name",
    help: "Type a name for the box: find a class, or make up a new one",
  },
  { keys: ["c"], action: "nextClass", help: "Step through all classes" },
  { keys: ["j"], action: "next", help: "Zoom to the next box" },
  { keys: ["k"], action: "previous", help: "Zoom to the previous box" },
  { keys: ["d"], action: "draw", help: "Draw a box: then drag, or click on the defect" },
  { keys: ["n"], action: "add", help: "New box in the middle of the view" },
  {
    keys: ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"],
    shown: ["←", "↑", "↓", "→"],
    action: "arrow",
    help: "Move the box; with Shift, resize it; with no box selected, pan",
  },
  {
    keys: ["Escape"],
    shown: ["Esc"],
    action: "deselect",
    help: "Select no box, and leave the field or button that has the focus",
  },
  { keys: ["z"], action: "undo", help: "Undo the last edit; with none, the last save" },
  { keys: ["+", "="], shown: ["+"], action: "zoomIn", help: "Zoom in" },
  { keys: ["-"], action: "zoomOut", help: "Zoom out" },
  { keys: ["0"], action: "fit", help: "Show the whole board" },
  { keys: ["g"], action: "golden", help: "Show or hide the golden board" },
  { keys: ["s"], action: "skip", help: "Skip this board" },
  { keys: ["b"], action: "back", help: "Back to the board before, to correct it" },
  { keys: ["?"], action: "help", help: "This list" },
];
const REPEATING = ["arrow", "zoomIn", "zoomOut"];
const LASTING = ["good", "teach", "undo", "skip", "back"];

/**
 * Call `perform(action, event)` for each key, and for each button that has a data-action.
 * `checkpoint` is as for `takeKeys`.
 */
export function bindKeys(perform, checkpoint) {
  const capital = (key) => key[0].toUpperCase() + key.slice(1);
  const rows = KEYS.map(({ keys, shown = keys.map(capital), help }) => [
    shown.map((key) => el("kbd", {}, key)),
    help,
  ]);
  fill(byId("keys"), table(["Key", "Does"], rows));

  const actionOf = (key) =>
    KEYS.find(({ keys }) => keys.includes(key.length === 1 ? key.toLowerCase() : key))?.action;

  addEventListener("keydown", ({ key, target, isComposing }) => {
    const leaves = key === "Escape" || (key === "Enter" && target.matches("input"));
    if (leaves && !isComposing && !target.closest("dialog")) dropFocus();
  });

  function performKey(event) {
    if (document.querySelector("dialog[open]")) return;
    const { key } = event;
    const action = actionOf(key);
    const browsers = (event.ctrlKey || event.metaKey || event.altKey) && action !== "undo";
    const tabbedTo = key === "Enter" && event.target.matches(":is(header, main) :is(button, a)");
    if (!action || browsers || tabbedTo) return;
    event.preventDefault();
    // A held key must not decide about boards that nobody has looked at.
    if (!event.repeat || REPEATING.includes(action)) perform(action, event);
  }
  const isLasting = (key) => LASTING.includes(actionOf(key));
  takeKeys({ isCommand: actionOf, isLasting, perform: performKey, checkpoint });

  addEventListener("click", (event) => {
    const button = event.target.closest("main button, dialog button");
    if (event.detail && button) dropFocus(); // so that Enter confirms the board, not this button again
    if (button?.dataset.action) perform(button.dataset.action, event);
  });
}
