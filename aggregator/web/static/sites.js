// Each site: whether it is there, and what it runs.

import { badge, byId, el, fill, table } from "../shared/dom.js";
import { count, when } from "../shared/format.js";
import { bytes } from "./parts.js";

const MANY = 8;
let latest;

export function showSites(status) {
  latest = status;
  const wanted = byId("find").value.trim().toLowerCase();
  const rows = status.sites
    .filter((site) => site.name.includes(wanted))
    .sort((a, b) => b.enrolled - a.enrolled || a.online - b.online)
    .map((site) => siteRow(site, status.releases));
  const headings = [
    "Site",
    "State",
    "Live model",
    "Software",
    "Boards to train on",
    "In / out",
    "Certificate ends",
  ];
  const whenEmpty = wanted
    ? "No site has that name."
    : "No site is enrolled. Add one with fedaoi provision.";
  fill(byId("sites"), table(headings, rows, whenEmpty));
  byId("find").hidden = status.sites.length <= MANY && !wanted;
}

function siteRow(site, releases) {
  const ends = site.certificate_ends && new Date(1000 * site.certificate_ends);
  return [
    el("b", {}, site.name),
    stateOf(site),
    site.model ? modelOf(site, releases) : "–",
    site.software || "–",
    site.hides_counts ? "Not told" : site.seen ? count(site.samples) : "–",
    `${bytes(site.bytes_received)} / ${bytes(site.bytes_sent)}`,
    ends ? ends.toLocaleDateString([], { dateStyle: "medium" }) : "–",
  ];
}

function stateOf({ enrolled, online, seen, activity, link_problem: problem, excluded }) {
  if (!enrolled) return badge("Revoked");
  if (problem) return [badge("Keeps dropping", "warn"), el("small", {}, problem)];
  if (online && excluded) return [badge("Not in rounds", "warn"), el("small", {}, excluded)];
  if (online) return [badge("Online"), el("small", {}, activity)];
  return [
    badge("Offline", "warn"),
    el("small", {}, seen ? `last heard ${when(seen)}` : "never heard from"),
  ];
}

function modelOf({ model, note, enrolled, withdrawn }, releases) {
  const release = releases.find((each) => each.model === model);
  const behind = enrolled && release !== releases[0];
  return [
    el("code", {}, model),
    release && ` release ${release.sequence}`,
    behind && [" ", badge(withdrawn ? "Withdrawn" : "Not the newest", "warn")],
    el("small", {}, note),
  ];
}

byId("find").addEventListener("input", () => showSites(latest));
