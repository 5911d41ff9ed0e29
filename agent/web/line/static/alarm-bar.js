// The station's alarms, at the top of the page.

import { post } from "../shared/api.js";
import { byId, el, fill } from "../shared/dom.js";
import { when } from "../shared/format.js";
import { markChanged } from "../shared/on-screen.js";
import { beep } from "./sound.js";

// By alarm and its start. Rows are kept, as some messages count up while a person reaches for them.
let rows = new Map();

/** Show the active alarms, and sound each new one. */
export function showAlarms(alarms) {
  const before = rows;
  const keyOf = ({ name, since }) => `${name} ${since}`;
  rows = new Map(alarms.map((one) => [keyOf(one), before.get(keyOf(one)) ?? alarmRow(one)]));
  for (const alarm of alarms) update(rows.get(keyOf(alarm)), alarm);
  if (alarms.some((one) => !one.acknowledged_by && !before.has(keyOf(one)))) beep(3);
  if (String([...rows.keys()]) !== String([...before.keys()]))
    markChanged(fill(byId("alarms"), [...rows.values()]));
}

function alarmRow({ name, since }) {
  const acknowledge = () => post("/api/alarms/acknowledge", { name, since });
  return el(
    "div",
    { class: "alarm" },
    el("b", {}, "▲ Alarm"),
    el("span", { class: "grow" }),
    el("small"),
    el("button", { value: `${name} ${since}`, onclick: acknowledge }, "Acknowledge"),
  );
}

function update(row, { message, since, acknowledged_by: person }) {
  const [, text, note, button] = row.children;
  const noted = `since ${when(since)}${person ? `, acknowledged by ${person}` : ""}`;
  if (text.textContent === message && note.textContent === noted) return;
  [text.textContent, note.textContent] = [message, noted];
  if (button.hidden === Boolean(person)) return;
  button.hidden = Boolean(person);
  row.classList.toggle("acknowledged", button.hidden);
  markChanged(byId("alarms")); // the row shrinks, and the next alarm's button moves up
}
