// The card on Products that qualifies a product on the station's labelled boards.

import { get, post, remove } from "../shared/api.js";
import { badge, byId, el, fill, table, whenChanged } from "../shared/dom.js";
import { bound, count, percent, when, words } from "../shared/format.js";
import { productRoute } from "../common/board-parts.js";

const RUNNING_MS = 1000;
const IDLE_MS = 10000;

let product;
let timer;

const route = (name) => `${productRoute(name)}/qualification`;

const row = (name, mistakes, boards, upper) => [
  name,
  `${count(mistakes)} of ${count(boards)}`,
  boards ? bound(upper) : "–",
];

/** Whether the last qualification speaks for what judges the product now. */
function standing(outcome) {
  if (!outcome) return badge("Not qualified");
  if (outcome.outdated) return badge("Qualification out of date", "warn");
  if (Object.values(outcome.claims).some(({ shown }) => !shown))
    return badge("Claim not shown", "warn");
  return badge(`Qualification of ${when(outcome.time)} holds`);
}

function showOutcome(outcome) {
  fill(byId("qualified"), standing(outcome));
  if (!outcome) return fill(byId("qualify-outcome"));
  const readable = outcome.defective - outcome.errors.defective_unreadable;
  const rows = [
    row("False rejects", outcome.false_rejects, outcome.good, outcome.false_reject_bound),
    row("Escapes", outcome.escapes, readable, outcome.escape_bound),
    ...Object.entries(outcome.faults).map(([fault, of]) =>
      row(`… with ${words(fault)}`, of.escapes, of.defective, of.escape_bound),
    ),
  ];
  fill(
    byId("qualify-outcome"),
    outcome.outdated &&
      el("p", { class: "notice" }, "The product, the model or the software has changed since. Qualify it again."),
    table([when(outcome.time), "Boards", "At most, with 95% confidence"], rows),
    Object.values(outcome.claims).map((claim) => el("b", {}, claim.text)),
    outcome.caveats.map((caveat) => el("span", {}, caveat)),
  );
}

async function refresh() {
  const name = product;
  let status;
  try {
    status = await get(route(name));
  } finally {
    clearTimeout(timer);
    timer = setTimeout(refresh, status?.running || name !== product ? RUNNING_MS : IDLE_MS);
  }
  if (name !== product) return;
  byId("qualify").disabled = status.running;
  byId("qualify-stop").hidden = !status.running;
  byId("qualify-report").hidden = !status.outcome;
  byId("qualify-report").href = `${route(name)}/report`;
  byId("qualify-state").textContent = status.running
    ? `Inspecting, ${percent(status.progress, 0)}`
    : status.problem && `It could not be qualified: ${status.problem}`;
  byId("qualify-note").textContent = status.note;
  whenChanged(showOutcome, status.outcome);
}

/** Call this when a product is chosen or changed. */
export function showQualification(name) {
  if (name !== product) {
    whenChanged(showOutcome, null);
    byId("qualify-report").hidden = true;
  }
  product = name;
  return refresh();
}

const claim = (id) => (byId(id).value ? byId(id).valueAsNumber / 100 : null);

byId("qualification").addEventListener("submit", async (event) => {
  event.preventDefault();
  await post(route(product), {
    max_escapes: claim("claim-escapes"),
    max_false_rejects: claim("claim-false-rejects"),
    revision: byId("qualify-revision").value,
    camera: byId("qualify-camera").value,
  });
  await refresh();
});

byId("qualify-stop").addEventListener("click", async () => {
  await remove(route(product));
  await refresh();
});
