// The station's alarms, at the top of the page.

import { post } from "../shared/api.js";
import { byId, el, fill } from "../shared/dom.js";
import { when } from "../shared/format.js";

export function showAlarms(alarms) {
  fill(byId("alarms"), alarms.map(alarmRow));
}

function alarmRow({ name, message, since, acknowledged_by: person }) {
  const acknowledge = () => post("/api/alarms/acknowledge", { name });
  return el(
    "div",
    { class: person ? "alarm acknowledged" : "alarm" },
    el("b", {}, "▲ Alarm"),
    el("span", { class: "grow" }, message),
    el("small", {}, `since ${when(since)}`, person && `, acknowledged by ${person}`),
    !person && el("button", { onclick: acknowledge }, "Acknowledge"),
  );
}
