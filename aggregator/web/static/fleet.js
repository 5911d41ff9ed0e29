// The fleet page: keeps its parts up to date, and holds what an admin may do.

import { get, post } from "../shared/api.js";
import { ask } from "../shared/ask.js";
import { badge, byId, el, fill, table, whenChanged } from "../shared/dom.js";
import { count, plural, when, words } from "../shared/format.js";
import { toast } from "../shared/shell.js";
import { showAccuracy } from "./accuracy.js";
import { showClassifier } from "./classifier.js";
import { score } from "./parts.js";
import { accepted, outcomeOf, showRounds } from "./rounds.js";
import { showSites } from "./sites.js";

const POLL_MILLISECONDS = 2000;
const MOST_ROUNDS = 1000;
const mayAct = document.querySelector("main").hasAttribute("data-may-act");
let depth = 30;
let history = { mark: "" };
const chosenClasses = new Map(); // by proposed name, so that a redrawn list keeps each choice

// A large fleet's history is heavy, so it is fetched only when a round or a release is new.
async function fetchStatus() {
  const status = await get("/api/status", { rounds: 1 });
  const mark = [
    depth,
    status.rounds[0]?.number,
    status.releases[0].sequence,
    status.waiting?.model,
  ].join();
  if (mark !== history.mark) {
    const full = await get("/api/status", { rounds: depth });
    history = { mark, rounds: full.rounds, releases: full.releases };
    return full;
  }
  return {
    ...status,
    rounds: [...status.rounds, ...history.rounds.slice(1)],
    releases: history.releases,
  };
}

async function refresh() {
  const status = await fetchStatus();
  const { rounds, releases, messages_rejected: rejected } = status;
  showFigures(status);
  showNextRound(status);
  showMisfit(status);
  whenChanged(showSites, { sites: status.sites, releases });
  whenChanged(showAlarms, status.alarms);
  whenChanged(showWaiting, [status.waiting, status.classifier.waiting]);
  whenChanged(showClassifier, status.classifier);
  whenChanged(showProposals, { proposals: status.proposals, classes: status.classes });
  whenChanged(showRounds, rounds);
  whenChanged(showAccuracy, rounds);
  whenChanged(showReleases, releases);
  whenChanged(showClasses, [status.classes, status.classes_requested]);
  byId("rejections").textContent = rejected
    ? `${plural(rejected, "message")} refused. The last: ${status.last_rejection}`
    : "";
  byId("older").hidden = depth === MOST_ROUNDS || Math.max(rounds.length, releases.length) < depth;
}

async function act(question, verb, path, body, done) {
  if (question && !(await ask(question, verb))) return false;
  await post(path, body).finally(refresh); // a refusal often means that the page is out of date
  toast(done);
  return true;
}

function showAlarms(alarms) {
  const row = ([name, text]) =>
    el("p", { class: "notice bad" }, el("b", {}, `▲ Alarm, ${words(name)}: `), text);
  fill(byId("alarms"), Object.entries(alarms).map(row));
}

function showWaiting([detector, classifier]) {
  const notices = [];
  if (detector) {
    const { offered, new_network: newNetwork, round } = detector;
    const other = offered ? "offered model" : newNetwork && "new network";
    const ifDropped = offered ? "Rounds go on as before." : "Training starts again from the release.";
    const aside = other ? ". No round opens and no class is added until then" : "";
    notices.push(approval(detector, other || `candidate of round ${round}`, ifDropped, aside));
  }
  if (classifier)
    notices.push(approval(classifier, "new classifier", "The release keeps its classifier."));
  fill(byId("waiting"), notices);
}

function showMisfit({ misfit, architecture, waiting, change_network: allowed }) {
  byId("misfit").hidden = !misfit || Boolean(waiting?.new_network);
  if (!misfit) return;
  const { rounds, defects_needed: needed } = misfit;
  let next = "The fleet moves to it after this round.";
  if (rounds != null)
    next = `It is being trained, and has had ${plural(rounds, "round")}. The lines keep the release until it passes the gate.`;
  else if (!allowed) next = "The fleet stays as it is, since rounds.change_network is false.";
  else if (needed)
    next = `It was tried, and is tried again after ${plural(needed, "more held-out defect")}.`;
  byId("misfit").textContent =
    `The sites' labels do not suit ${architecture}: ${misfit.reason}. ` +
    `${misfit.architecture} suits them. ${next}`;
}

function approval({ model, reason }, what, ifDropped, aside = "") {
  const decide = (verb, question, done) => () =>
    act(question, verb, `/api/candidate/${verb.toLowerCase()}`, { model }, done);
  const approve = decide("Approve", `Release the ${what} (${model}) to every site?`, "Released.");
  const reject = decide("Reject", `Drop the ${what} (${model})? ${ifDropped}`, "Rejected.");
  const about = el(
    "div",
    { class: "grow" },
    el("b", {}, `The ${what} needs approval${aside}`),
    el("p", {}, el("code", {}, model), " · ", reason),
  );
  const buttons = mayAct && [
    el("button", { onclick: reject, "aria-label": `Reject the ${what}` }, "Reject"),
    el("button", { class: "primary", onclick: approve, "aria-label": `Approve the ${what}` }, "Approve"),
  ];
  return el("div", { class: "notice row" }, about, buttons);
}

function showProposals({ proposals, classes }) {
  const row = ({ name, sites }) => {
    const selected = (value) => value === chosenClasses.get(name);
    const options = classes.map((value) =>
      el("option", { value, selected: selected(value) }, `As ${words(value)}`),
    );
    const target = el(
      "select",
      { "aria-label": `Class for ${name}`, onchange: () => chosenClasses.set(name, target.value) },
      el("option", { value: "" }, "As a new class"),
      options,
    );
    const accept = () => {
      const question = target.value
        ? `Train “${words(name)}” as ${words(target.value)}?`
        : `Add the class “${words(name)}” at every site? Only a rollback removes it.`;
      return act(
        question,
        "Accept",
        "/api/proposals/accept",
        { name, as_class: target.value || null },
        "Accepted. Rounds follow.",
      );
    };
    const decline = () =>
      act(`Decline “${words(name)}”?`, "Decline", "/api/proposals/decline", { name }, "Declined.");
    const buttons = [
      el("button", { class: "primary", onclick: accept, "aria-label": `Accept ${name}` }, "Accept"),
      el("button", { onclick: decline, "aria-label": `Decline ${name}` }, "Decline"),
    ];
    return [
      el("b", {}, words(name)),
      sites.join(", "),
      mayAct && el("div", { class: "row" }, target, buttons),
    ];
  };
  for (const name of chosenClasses.keys())
    if (!proposals.some((each) => each.name === name)) chosenClasses.delete(name);
  byId("proposals-card").hidden = !proposals.length;
  fill(byId("proposals"), table(["Name", "From", ""], proposals.map(row)));
}

/** The newest score of the release's detector, as a candidate or as what one was held to. */
function accuracyOf({ detector }, rounds, releases) {
  for (const { number, release: made, pooled, ended } of rounds.filter((round) => round.pooled)) {
    const released = releases.find((release) => release.sequence === made);
    if (released?.detector === detector) return pooled.candidate_map50;
    const baseline = releases.find((release) => release.time < ended && release.round !== number);
    if (baseline?.detector === detector) return pooled.release_map50;
  }
  return null;
}

function showFigures({
  sites,
  rounds,
  releases,
  new_labels: labels,
  strategy,
  architecture,
  secure_aggregation: secure,
}) {
  const figure = (name, value, note) =>
    el("div", { class: "card" }, el("h2", {}, name), el("b", {}, value), el("small", {}, note));
  const enrolled = sites.filter((site) => site.enrolled);
  const [release, round] = [releases[0], rounds[0]];
  const current = enrolled.filter((site) => site.model === release.model).length;
  const parts = round && { training: round.updates, judging: round.ballots }[round.phase];
  const answered = parts ? ` ${accepted(parts)} of ${Object.keys(parts).length} done` : "";
  fill(
    byId("figures"),
    figure(
      "Sites online",
      `${enrolled.filter((site) => site.online).length} of ${enrolled.length}`,
      `${current} on the newest release`,
    ),
    figure("Release", release.sequence, [el("code", {}, release.model), ` · ${architecture}`]),
    figure(
      "Accuracy",
      score(accuracyOf(release, rounds, releases)),
      "the release's mAP50, all hold-outs",
    ),
    figure("Round", round?.number ?? "–", round ? outcomeOf(round) + answered : strategy),
    secure
      ? figure("Aggregation", "Secure", "only sums over sites are seen here")
      : figure("New labels", count(labels), "not yet trained on"),
  );
}

function showNextRound({ round_requested: requested, offered, sites, min_sites: needed }) {
  const ready = sites.filter((site) => site.online && site.samples && !site.excluded).length;
  const wait =
    ready < needed
      ? `A round needs ${plural(needed, "site")} online with labels, and has ${ready}.`
      : "";
  const offer = offered ? `The offered model ${offered} is judged next. ` : "";
  byId("next-round").textContent = `${offer}${requested ? "A round is requested. " : ""}${wait}`;
  byId("open-round")?.toggleAttribute("disabled", requested);
}

function showReleases(releases) {
  const row = ({ sequence, model, time, reason, round, kept, withdrawn, classes }, index) => {
    const lost = releases[0].classes.filter((name) => !classes.includes(name));
    const question = [
      `Roll every site back to the model of release ${sequence}?`,
      withdrawn && "That model was withdrawn.",
      lost.length > 0 && `It has no class for ${lost.map(words).join(", ")}.`,
      "A round in progress is abandoned.",
    ].filter(Boolean);
    const body = { release: sequence, newest: releases[0].sequence };
    const rollBack = () => act(question.join(" "), "Roll back", "/api/rollback", body, "Rolled back.");
    const button = el(
      "button",
      { onclick: rollBack, "aria-label": `Roll back to release ${sequence}` },
      "Roll back to this",
    );
    return [
      el("b", {}, sequence),
      [el("code", {}, model), withdrawn && [" ", badge("Withdrawn", "warn")]],
      when(time),
      round ? `round ${round}: ${reason}` : reason,
      index === 0 ? badge("Newest") : mayAct && kept && model !== releases[0].model && button,
    ];
  };
  fill(byId("releases"), table(["Release", "Model", "Made", "Why", ""], releases.map(row)));
}

function showClasses([classes, requested]) {
  fill(
    byId("classes"),
    classes.map((name) => badge(words(name))),
    requested.map((name) => badge(`${words(name)} (adding)`, "requested")),
  );
}

byId("open-round")?.addEventListener("click", () =>
  act("", "", "/api/rounds", undefined, "A round is requested."),
);
byId("add-class")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  const name = new FormData(event.target).get("name");
  const question = `Add the class “${name}” at every site? Only a rollback removes it.`;
  if (await act(question, "Add", "/api/classes", { name }, "It is added between rounds."))
    event.target.reset();
});
byId("older").addEventListener("click", () => {
  depth = Math.min(MOST_ROUNDS, 4 * depth);
  refresh();
});

const poll = () => refresh().finally(() => setTimeout(poll, POLL_MILLISECONDS));
poll();
