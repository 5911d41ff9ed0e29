// A rate in words, with the boards behind it and its upper bound.

import { el } from "../shared/dom.js";
import { bound, count, percent } from "../shared/format.js";

export const behind = ({ mistakes, boards, bound: upper }) =>
  `${count(mistakes)} of ${count(boards)}${boards ? `, at most ${bound(upper)}` : ""}`;

export const rate = (one) => [
  el("b", {}, percent(one.mistakes / one.boards)),
  el("small", {}, ` ${behind(one)}`),
];
