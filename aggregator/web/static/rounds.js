// The list of rounds, and one round in full.

import { badge, byId, el, fill, table } from "../shared/dom.js";
import { count, percent, plural, when, words } from "../shared/format.js";
import { bytes, change, duration, own } from "./parts.js";

let rounds = [];
let opened = null;

export function outcomeOf({ outcome, phase, release, dropped }) {
  if (dropped) return "Not released";
  if (outcome === "released") return `Release ${release}`;
  const text = words(outcome ?? phase);
  return text[0].toUpperCase() + text.slice(1) + (outcome ? "" : "…");
}

export const accepted = (parts) =>
  Object.values(parts).filter((part) => part.standing === "accepted").length;

export function showRounds(list) {
  rounds = list;
  const headings = ["Round", "Opened", "Updates", "In / out", "mAP50", "Outcome", ""];
  fill(byId("rounds"), table(headings, rounds.map(roundRow), "No round yet."));
  if (byId("round").open) showDetail(opened);
}

function roundRow(round) {
  const { number, updates, pooled } = round;
  const refused = Object.keys(updates).filter((site) => updates[site].standing === "refused");
  const open = () => {
    showDetail(number);
    byId("round").showModal();
  };
  return [
    el("b", {}, number),
    [
      when(round.opened),
      el("small", {}, round.trigger, round.ended && ` · ${duration(round.ended - round.opened)}`),
    ],
    [
      round.offered ? "–" : `${accepted(updates)} of ${Object.keys(updates).length}`,
      refused.length > 0 &&
        el(
          "small",
          { class: "worse" },
          `${refused.length > 2 ? refused.length : refused.join(", ")} refused`,
        ),
    ],
    `${bytes(round.bytes_received)} / ${bytes(round.bytes_sent)}`,
    change(pooled?.release_map50, pooled?.candidate_map50),
    [
      badge(outcomeOf(round), ["refused", "abandoned"].includes(round.outcome) ? "warn" : ""),
      el("small", {}, round.reason),
      round.dropped && el("small", {}, "A later model took its place before anyone decided."),
    ],
    el("button", { onclick: open, "aria-label": `Details of round ${number}` }, "Details"),
  ];
}

function showDetail(number) {
  const round = rounds.find((each) => each.number === number);
  if (!round) return;
  opened = number;
  byId("round-title").textContent = `Round ${number} · ${outcomeOf(round)}`;
  const training = round.offered ? "" : ` · ${round.strategy}, ${plural(round.steps, "step")}`;
  const candidate = round.candidate && [" · candidate ", el("code", {}, round.candidate)];
  fill(
    byId("round-detail"),
    round.reason && el("p", {}, round.reason),
    el("p", { class: "muted" }, `${when(round.opened)} · ${round.trigger}${training}`, candidate),
    round.secure &&
      el(
        "p",
        { class: "muted" },
        "Secure aggregation: only sums over the sites were seen.",
        round.samples > 0 && ` They trained on ${plural(round.samples, "board")}.`,
      ),
    el("h2", {}, "Sites"),
    el("div", { class: "scroll list" }, participants(round)),
    el("h2", {}, "AP50 by class: release → candidate"),
    el("div", { class: "scroll list" }, byClass(round)),
  );
}

function participants({ updates, ballots: reports, set_aside: ignored, accuracy }) {
  const stateOf = (part) =>
    part
      ? [
          badge(part.standing, part.standing === "refused" ? "bad" : ""),
          el("small", {}, part.reason),
        ]
      : "not asked";
  const rows = Object.keys({ ...updates, ...reports, ...ignored })
    .sort()
    .map((site) => {
      const [update, scores] = [own(updates, site), own(accuracy, site)];
      return [
        el("b", {}, site),
        [
          stateOf(update),
          own(ignored, site) !== update?.reason && el("small", {}, own(ignored, site)),
        ],
        update?.samples ? count(update.samples) : "–",
        update?.share ? percent(update.share, 0) : "–",
        update?.bytes ? bytes(update.bytes) : "–",
        stateOf(own(reports, site)),
        change(scores?.release_map50, scores?.candidate_map50),
      ];
    });
  return table(["Site", "Update", "Boards", "Weight", "Size", "Scores", "mAP50"], rows);
}

function byClass({ pooled, accuracy }) {
  const classes = Object.keys(pooled?.defects ?? {});
  const cell = (scores, name) => {
    const defects = own(scores.defects, name);
    if (!defects) return "–";
    return [
      change(scores.release[name], scores.candidate[name]),
      el("small", {}, plural(defects, "defect")),
    ];
  };
  const rows = [["All sites", pooled], ...Object.entries(accuracy)].map(([site, scores]) => [
    el("b", { class: "figure" }, site),
    ...classes.map((name) => cell(scores, name)),
  ]);
  return table(
    ["Site", ...classes.map(words)],
    classes.length ? rows : [],
    "No hold-out defect was scored.",
  );
}
