// Editing on a picture by keyboard alone. No key is a letter, so a hand scanner presses none.

export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** While the viewer has the focus, call `move(dx, dy, event)` or the action of a key's name. */
export function onPictureKeys(viewer, actions) {
  viewer.node.addEventListener("keydown", (event) => {
    const { move, ...others } = actions();
    const step = Math.max(1, Math.round((event.ctrlKey ? 30 : 3) / viewer.zoom));
    if (event.key in ARROWS) move(...ARROWS[event.key].map((way) => way * step), event);
    else if (event.key in others) others[event.key]();
    else return;
    event.preventDefault();
  });
}

export const boxKeys = (editor) => ({
  move: (dx, dy, { shiftKey }) =>
    editor.box && editor[shiftKey ? "resizeSelected" : "moveSelected"](dx, dy),
  Enter: () => editor.addAt(editor.viewer.centre),
  PageDown: () => editor.boxes.length && editor.select((editor.selected + 1) % editor.boxes.length),
  Delete: () => editor.removeSelected(),
});
