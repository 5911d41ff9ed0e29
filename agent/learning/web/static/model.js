// The model on the line, the one that waits, and what learning is doing.

import { get, post, put } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { badge, byId, el, fill, table, whenChanged } from "../shared/dom.js";
import { count, percent, plural, when, words } from "../shared/format.js";
import { markChanged } from "../shared/on-screen.js";
import { toast } from "../shared/shell.js";
import { showGains, showPrivacy } from "./membership.js";
import { showNames } from "./names.js";

const POLL_MILLISECONDS = 1000;
const OUTCOMES = {
  released: "Released",
  refused: "Refused",
  awaiting_approval: "Held for approval",
  abandoned: "Abandoned",
};
const UPDATES = {
  awaited: "Training",
  accepted: "Counted",
  refused: "Refused",
  declined: "Declined",
  missed: "No reply in time",
  late: "Too late",
};
const mayAct = document.querySelector("main").hasAttribute("data-may-act");

async function refresh() {
  const status = await get("/api/model");
  const { live, previous, waiting, pinned, withdrawn, note, mode, rounds, architecture } = status;
  showLearning(status);
  showMisfit(status);
  whenChanged(showNotices, { waiting, pinned, note });
  whenChanged(showLive, { live, previous, waiting, pinned, withdrawn, architecture });
  whenChanged(showRounds, { rounds, mode });
  whenChanged(showClasses, [status.classes, status.thresholds, status.classes_requested ?? []]);
  whenChanged(showEvents, status.events);
  whenChanged(showPrivacy, status.privacy ?? null);
  whenChanged(showClassifier, await get("/api/names/classifier"));
  whenChanged(showGains, { ...(await get("/api/model/gains")), mode });
}

async function act(question, verb, call, done) {
  if (question && !(await ask(question, verb))) return false;
  await call().finally(refresh); // a refusal often means that the page is out of date
  toast(done);
  return true;
}

function showNotices({ waiting, pinned, note }) {
  if (!waiting)
    return void fill(
      byId("notices"),
      note && el("p", { class: "notice" }, el("b", {}, "Not on the newest model: "), note),
    );
  const { id: model, source, finding } = waiting;
  const approve = () =>
    act(
      `Inspect the next board with ${model}?`,
      "Approve",
      () => post("/api/model/approve", { model }),
      "The new model is live.",
    );
  const reject = () =>
    act(
      `Drop ${model}, and keep the live model?`,
      "Reject",
      () => post("/api/model/reject", { model }),
      "Rejected.",
    );
  const why = pinned ? "waits, because the live model is pinned" : "needs approval";
  const about = el(
    "div",
    { class: "grow" },
    el("b", {}, `A new model from ${source} ${why}`),
    el(
      "p",
      {},
      el("code", {}, model),
      finding && ` · ${finding}`,
      !mayAct && " · An admin can approve it.",
    ),
  );
  const buttons = mayAct && [
    el("button", { onclick: reject }, "Reject"),
    el("button", { class: "primary", onclick: approve }, "Approve"),
  ];
  fill(byId("notices"), el("div", { class: "notice row" }, about, buttons));
}

function showMisfit({ misfit, architecture, waiting, cannot_train: cannotTrain }) {
  byId("misfit").hidden = !misfit || Boolean(waiting);
  if (!misfit) return;
  const needed = misfit.defects_needed;
  const next = needed
    ? `It was tried, and is tried again after ${plural(needed, "more labelled defect")}.`
    : "It is being trained, and goes through the gate.";
  byId("misfit").textContent =
    `The labels here do not suit ${architecture}: ${misfit.reason}. ` +
    `${misfit.architecture} suits them. ${cannotTrain ? `But ${cannotTrain}.` : next}`;
}

function showLive({ live, previous, waiting, pinned, withdrawn, architecture }) {
  const goesLive = pinned && waiting && !waiting.needs_approval;
  const pin = () =>
    act(
      goesLive && `Unpinning puts the waiting model ${waiting.id} on the line. Go on?`,
      "Unpin",
      () => put("/api/model/pin", { pinned: !pinned, live: live.id, waiting: waiting?.id }),
      pinned ? "Unpinned." : "Pinned. New models will wait.",
    );
  const rollBack = () =>
    act(
      `Inspect the next board with ${previous.id}, from ${previous.source}?`,
      "Roll back",
      () => post("/api/model/rollback", { model: previous.id }),
      "Rolled back.",
    );
  const before = previous
    ? ["Previous: ", el("code", {}, previous.id), `, ${previous.source}`]
    : "There is no previous model.";
  if (byId("live").hasChildNodes()) markChanged(byId("live")); // Pin may have become Unpin
  fill(
    byId("live"),
    el(
      "div",
      { class: "row" },
      el("h2", { class: "grow" }, "On the line"),
      withdrawn && badge("Withdrawn by the fleet", "warn"),
      pinned && badge("Pinned", "warn"),
    ),
    el(
      "div",
      { class: "stack work" },
      el("b", { class: "headline" }, live.source),
      el(
        "span",
        {},
        el("code", { id: "live-id" }, live.id),
        ` · ${architecture}`,
        live.time > 0 && ` · live since ${when(live.time)}`,
      ),
      el("span", { class: "muted" }, live.finding),
    ),
    el(
      "div",
      { class: "row foot" },
      el("span", { class: "grow" }, before),
      mayAct && [
        el("button", { onclick: rollBack, disabled: !previous }, "Roll back"),
        el("button", { id: "pin", onclick: pin }, pinned ? "Unpin" : "Pin"),
      ],
    ),
  );
}

function modeBadge({ mode, broker_problem: problem, aggregator_heard_seconds_ago: heard }) {
  if (mode !== "federated") return badge(mode === "alone" ? "On its own" : "Off");
  if (problem) return badge("No broker", "warn");
  return heard == null ? badge("No word from the aggregator", "warn") : badge("In a federation");
}

function whileIdle(status) {
  if (status.mode === "off")
    return ["Turned off", "This station's config has learning.enabled = false."];
  if (status.cannot_train && status.mode === "alone")
    return ["Installed without training", `It takes offered models, but ${status.cannot_train}.`];
  if (status.mode === "alone") {
    if (status.round_requested) return ["Starting a round", ""];
    return [
      "Waiting for labels",
      `${count(status.new_labels)} of the ${plural(status.new_labels_needed, "new label")} that start a round`,
    ];
  }
  const { broker_problem: problem, aggregator_heard_seconds_ago: heard } = status;
  if (problem) return ["Not connected", `Inspection goes on. The cause: ${problem}.`];
  if (heard == null)
    return ["Waiting for the aggregator", "It is not running, or this site is not enrolled there."];
  const ago = heard < 120 ? `${Math.round(heard)} s` : `${Math.round(heard / 60)} min`;
  if (status.cannot_train)
    return [
      "Installed without training",
      `It takes the fleet's models, but ${status.cannot_train}.`,
    ];
  return [
    heard < 120 ? "Waiting for the next round" : "Waiting for the aggregator",
    `The aggregator was last heard ${ago} ago.`,
  ];
}

function showLearning(status) {
  const { activity, progress, mode } = status;
  const steps = progress
    ? `Step ${count(progress.step)} of ${count(progress.steps)} · loss ${progress.loss?.toFixed(2) ?? "–"}`
    : "";
  [byId("activity").textContent, byId("detail").textContent] = activity
    ? [activity, steps]
    : whileIdle(status);
  if (status.problem && !activity)
    [byId("activity").textContent, byId("detail").textContent] = [
      "Learning is held up",
      status.problem,
    ];
  fill(byId("mode"), modeBadge(status));
  byId("progress").hidden = !activity;
  if (progress) byId("progress").value = progress.step / progress.steps;
  else byId("progress").removeAttribute("value");
  byId("boards").textContent =
    `${plural(status.training_boards, "labelled board")} to train on, ${count(status.hold_out_boards)} held out`;
  for (const id of ["train", "add-class"])
    byId(id)?.toggleAttribute("hidden", mode !== "alone" || Boolean(status.cannot_train));
  byId("train")?.toggleAttribute(
    "disabled",
    Boolean(activity || status.round_requested || !status.training_boards),
  );
}

function showRounds({ rounds, mode }) {
  const row = ({ round, outcome, dropped, update, reason }) => [
    el("b", {}, round),
    badge(
      dropped ? "Not released" : (OUTCOMES[outcome] ?? "In progress…"),
      ["refused", "abandoned"].includes(outcome) ? "warn" : "",
    ),
    mode === "alone" ? reason : [UPDATES[update] ?? "Not asked", el("small", {}, reason)],
  ];
  const headings = [
    "Round",
    "Outcome",
    mode === "alone" ? "On the hold-out" : "This station's update",
  ];
  fill(byId("rounds"), table(headings, rounds.map(row), "No round yet."));
}

function showClasses([classes, thresholds, requested]) {
  const rows = classes.map((name) => [words(name), percent(thresholds[name], 0)]);
  fill(
    byId("classes"),
    table(
      ["Class", "Threshold"],
      [...rows, ...requested.map((name) => [words(name), "being added…"])],
    ),
  );
}

function showClassifier(status) {
  const approve = () =>
    act(
      "Name the next board's faults with this classifier?",
      "Use these names",
      () => post("/api/names/classifier/approve", { classifier: status.classifier }),
      "The new names are in use.",
    );
  showNames(status, mayAct && approve);
}

function showEvents(events) {
  fill(
    byId("events"),
    table(
      ["When", "What"],
      events.map(({ time, text }) => [when(time), text]),
      "The first model has always been live.",
    ),
  );
}

byId("train")?.addEventListener("click", () =>
  act("", "", () => post("/api/model/rounds"), "A round is starting."),
);
byId("add-class")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = new FormData(event.target).get("name");
  const add = () => post("/api/model/classes", { name });
  if (await act(`Add the class “${name}”?`, "Add", add, "The class is being added.")) event.target.reset();
});

const poll = () => refresh().finally(() => setTimeout(poll, POLL_MILLISECONDS));
poll();
