// Elements are built from nodes and text only, so that users' words never become markup.

export const byId = (id) => document.getElementById(id);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, ...children);
}

/** Replace a node's children. Arrays are flattened; false, null and undefined are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(3).filter((child) => child != null && child !== false));
  return node;
}

export function el(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function table(headings, rows, whenEmpty = "Nothing yet.") {
  if (!rows.length) return el("p", { class: "empty" }, whenEmpty);
  const line = (tag, cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el(tag, {}, cell)),
    );
  return el(
    "table",
    {},
    el("thead", {}, line("th", headings)),
    el(
      "tbody",
      {},
      rows.map((cells) => line("td", cells)),
    ),
  );
}

export const badge = (text, tone = "") => el("span", { class: `badge ${tone}` }, text);

const shown = new Map();

/** Show data only if it is new: rebuilding a button between press and release swallows a click. */
export function whenChanged(show, data) {
  if (shown.get(show) === JSON.stringify(data)) return;
  shown.set(show, JSON.stringify(data));
  show(data);
}
