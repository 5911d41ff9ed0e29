// What the station gets from learning, and what it gives away for that.

import { badge, byId, el, fill, table } from "../shared/dom.js";
import { count, percent, plural, words } from "../shared/format.js";

const score = (value) => (value == null ? "–" : value.toFixed(2));

export function showGains({ classes, scoring, problem, mode }) {
  const row = ({ name, own_labels: own, trained_on: trained, defects, first, live, from_others: taught }) => [
    words(name),
    own ? `${trained == null ? "An unknown part" : count(trained)} of ${count(own)}` : "No labels",
    defects ? count(defects) : "none to score on",
    score(first),
    el("b", {}, score(live)),
    taught && mode === "federated" && badge("Taught by the fleet"),
  ];
  const headings = [
    "Class",
    "Own labels trained on",
    "Held-out defects",
    "First model",
    "Live model",
    "",
  ];
  fill(
    byId("gains"),
    table(
      headings,
      classes.map(row),
      problem ? `They could not be scored: ${problem}` : "Not scored yet.",
    ),
  );
  const about =
    "AP50 on this station's held-out boards, from 0 to 1. A score from a few defects is rough. None of this leaves the station.";
  byId("gains-note").textContent = scoring
    ? `Scoring the newest model and labels… ${about}`
    : about;
}

function aboutSums({ secure_sums: stance, secure_rounds: secure, min_sites: least }) {
  const sums = `Updates and counts leave only as part of a sum over at least ${least} sites.`;
  if (secure == null)
    return stance === "required"
      ? ["Secure", sums]
      : ["Not known", "The aggregator has not been heard yet."];
  if (secure)
    return stance === "unable"
      ? [
          "Not in rounds",
          "The fleet uses secure aggregation, and this station has no learning.privacy.members_dir.",
        ]
      : ["Secure", sums];
  if (stance === "required")
    return [
      "Not in rounds",
      "This station requires secure aggregation, and the fleet does not use it. It still gets releases.",
    ];
  return ["Plain", "The aggregator and the broker see this station's own updates and counts."];
}

export function showPrivacy(privacy) {
  byId("privacy-card").hidden = !privacy;
  if (!privacy) return;
  const [state, text] = aboutSums(privacy);
  const { budget } = privacy;
  const shared = Object.entries(privacy.shared_examples)
    .map(([name, number]) => `${count(number)} of ${words(name)}`)
    .join(", ");
  const spent = budget && [
    badge(
      budget.stopped ? "Stopped" : `${percent(budget.epsilon_spent / budget.epsilon, 0)} spent`,
      budget.stopped ? "warn" : "",
    ),
    ` Differential privacy: ε ${budget.epsilon_spent} of ${budget.epsilon} at δ ${budget.delta}, over ${plural(budget.updates, "update")}.`,
    budget.stopped && ` It no longer trains for the fleet: ${budget.stopped}.`,
  ];
  fill(
    byId("privacy"),
    el("p", {}, badge(state, state === "Not in rounds" ? "warn" : ""), ` ${text}`),
    el("p", {}, shared ? `Examples whose sums it shares: ${shared}.` : "It shares no sums of examples."),
    spent && el("p", {}, spent),
  );
}
