// Editing on a picture by keyboard alone. No key is a letter, so a hand scanner presses none.

export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

const AROUND_A_POINT = 10;
const asBox = ([x, y, right = x + AROUND_A_POINT, bottom = y + AROUND_A_POINT]) => [
  x,
  y,
  right,
  bottom,
];

/**
 * While the viewer has the focus, call `move(dx, dy, event)` or the action of a key's name.
 * Home zooms to `selected`, which is a box or a point, and End shows the whole picture.
 */
export function onPictureKeys(viewer, actions) {
  viewer.node.addEventListener("keydown", (event) => {
    const { move, selected, ...others } = actions();
    const step = Math.max(1, Math.round((event.ctrlKey ? 30 : 3) / viewer.zoom));
    if (event.key in ARROWS) move(...ARROWS[event.key].map((way) => way * step), event);
    else if (event.key === "Home" && selected) viewer.lookAt(asBox(selected));
    else if (event.key === "End") viewer.fit();
    else if (event.key in others) others[event.key]();
    else return;
    event.preventDefault();
  });
}

export const boxKeys = (editor) => ({
  selected: editor.box?.xyxy,
  move: (dx, dy, { shiftKey }) =>
    editor.box && editor[shiftKey ? "resizeSelected" : "moveSelected"](dx, dy),
  Enter: () => editor.addAt(editor.viewer.centre),
  PageDown: () => editor.boxes.length && editor.select((editor.selected + 1) % editor.boxes.length),
  Delete: () => editor.removeSelected(),
});
