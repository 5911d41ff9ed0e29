"""The fleet's status as tables for a terminal."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

Data = dict[str, Any]

_WIDTH_OF_A_PIPE = 200


def show_fleet(fleet: Data) -> None:
    """Print the fleet's status for a person to read."""
    release, rounds = fleet["releases"][0], fleet["rounds"]
    sites = [site for site in fleet["sites"] if site["enrolled"]]
    mode = (
        "secure aggregation" if fleet["secure_aggregation"] else f"{fleet['new_labels']} new labels"
    )
    _say(f"Release {release['sequence']}, model {release['model']}. Page: {fleet['page']}")
    _say(
        f"{sum(site['online'] for site in sites)} of {len(sites)} sites online, "
        f"{mode}, strategy {fleet['strategy']}."
    )
    classes = [*fleet["classes"], *(f"{name} (adding)" for name in fleet["classes_requested"])]
    _say(f"Architecture: {fleet['architecture']}. Classes: {', '.join(classes)}")
    _show_classifier(fleet["classifier"])
    for proposal in fleet["proposals"]:
        _say(f"Proposed by {', '.join(proposal['sites'])}: {proposal['name']}")
    for name, text in fleet["alarms"].items():
        _say(f"ALARM {name}: {text}", "bold red")
    if waiting := fleet["waiting"]:
        _say(f"Candidate {waiting['model']} needs approval: {waiting['reason']}", "yellow")
    if misfit := fleet["misfit"]:
        moving = "" if misfit["rounds"] is None else f", and has had {misfit['rounds']} rounds"
        _say(f"{misfit['architecture']} suits the labels better{moving}: {misfit['reason']}.")
    if fleet["offered"]:
        _say(f"The offered model {fleet['offered']} is judged next, once a site is online.")
    if fleet["round_requested"]:
        _say(f"A round is requested. It needs {fleet['min_sites']} sites online with labels.")
    if fleet["messages_rejected"]:
        _say(f"{fleet['messages_rejected']} messages refused. The last: {fleet['last_rejection']}")
    headings = ["Site", "State", "Model", "Software", "Boards", "Note"]
    _table(headings, (_site_row(site, release) for site in fleet["sites"]))
    _table(["Round", "Opened", "Updates", "In / out", "mAP50", "Outcome"], map(_round_row, rounds))
    judged = [record for record in reversed(rounds) if record["pooled"]]
    _table(["Candidate's mAP50", *(f"Round {r['number']}" for r in judged)], _over_rounds(judged))
    history = (
        [r["sequence"], r["model"] + " (withdrawn)" * r["withdrawn"], _when(r["time"]), r["reason"]]
        for r in fleet["releases"]
    )
    _table(["Release", "Model", "Made", "Why"], history)


def _show_classifier(classifier: Data) -> None:
    if names := [f"{name} ({count})" for name, count in classifier["examples"].items()]:
        _say(f"The classifier's names, with their examples: {', '.join(names)}")
    for last in classifier["rounds"][:1]:
        _say(f"Round {last['number']} of sums: {_outcome(last)}")
    if classifier["delay"]:
        _say(classifier["delay"])
    if waiting := classifier["waiting"]:
        _say(f"Classifier {waiting['model']} needs approval: {waiting['reason']}", "yellow")


def show_round(record: Data) -> None:
    _say(f"Round {record['number']}: {_outcome(record)}")
    _say(
        f"Opened {_when(record['opened'])}, {record['trigger']}; {record['strategy']}, "
        f"{record['steps']} steps; bytes in / out: {_traffic(record)}"
    )
    sites = sorted({*record["updates"], *record["ballots"], *record["set_aside"]})
    headings = ["Site", "Update", "Boards", "Weight", "Size", "Scores", "Note"]
    _table(headings, (_part_row(site, record) for site in sites))
    scored = {"all sites": record["pooled"]} | record["accuracy"] if record["pooled"] else {}
    rows = (
        [site, name, defects, f"{scores['release'][name]:.3f}", f"{scores['candidate'][name]:.3f}"]
        for site, scores in scored.items()
        for name, defects in scores["defects"].items()
    )
    _table(["Hold-out", "Class", "Defects", "Release's AP50", "Candidate's AP50"], rows)


def _site_row(site: Data, release: Data) -> list[object]:
    state = "online" if site["online"] else "offline" if site["enrolled"] else "revoked"
    notes = [site["note"]]
    if site["link_problem"]:
        state, notes = "dropping", [site["link_problem"]]
    elif site["online"]:
        behind = site["model"] != release["model"]
        notes = [site["note"] or ("not on the newest release" if behind else ""), site["activity"]]
    elif site["enrolled"]:
        notes.append(f"last heard {_when(site['seen'])}" if site["seen"] else "never heard from")
    note = "; ".join(
        filter(None, [site["withdrawn"] and "runs a withdrawn model", site["excluded"], *notes])
    )
    boards = "not told" if site["hides_counts"] else site["samples"]
    return [site["name"], state, site["model"], site["software"], boards, note]


def _round_row(record: Data) -> list[object]:
    standings = [part["standing"] for part in record["updates"].values()]
    updates = (
        "offered" if record["offered"] else f"{standings.count('accepted')} of {len(standings)}"
    )
    if refused := standings.count("refused"):
        updates += f", {refused} refused"
    pooled, change = record["pooled"], "-"
    if pooled and pooled["defects"]:
        change = f"{pooled['release_map50']:.3f} to {pooled['candidate_map50']:.3f}"
    opened = _when(record["opened"])
    return [record["number"], opened, updates, _traffic(record), change, _outcome(record)]


def _part_row(site: str, record: Data) -> list[object]:
    update, report = record["updates"].get(site, {}), record["ballots"].get(site, {})
    notes = dict.fromkeys(
        [update.get("reason"), report.get("reason"), record["set_aside"].get(site)]
    )
    return [
        site,
        update.get("standing", "not asked"),
        update.get("samples", 0),
        f"{update.get('share', 0):.0%}",
        decimal(update.get("bytes", 0)),
        report.get("standing", "not asked"),
        "; ".join(filter(None, notes)),
    ]


def _over_rounds(judged: list[Data]) -> Iterable[list[object]]:
    """A row for each site, then one for each class over all sites."""
    for site in sorted({site for record in judged for site in record["accuracy"]}):
        scores = (record["accuracy"].get(site, {}).get("candidate_map50") for record in judged)
        yield [f"site {site}", *map(_score, scores)]
    for name in sorted({name for record in judged for name in record["pooled"]["defects"]}):
        yield [f"class {name}", *(_score(r["pooled"]["candidate"].get(name)) for r in judged)]


def _score(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _outcome(record: Data) -> str:
    if record["outcome"] is None:
        return str(record["phase"])
    what = f"release {record['release']}" if record["release"] else record["outcome"]
    what = "not released" if record["dropped"] else what.replace("_", " ")
    return f"{what}: {record['reason']}"


def _traffic(record: Data) -> str:
    return f"{decimal(record['bytes_received'])} / {decimal(record['bytes_sent'])}"


def _when(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"


def _plain(value: object, style: str = "") -> Text:
    """Sites choose some of these words, so neither markup nor control codes get through."""
    return Text("".join(char if char.isprintable() else "?" for char in str(value)), style)


def _console() -> Console:
    return Console(width=None if Console().is_terminal else _WIDTH_OF_A_PIPE)


def _say(text: str, style: str = "") -> None:
    _console().print(_plain(text, style), soft_wrap=True)


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(_plain, row))
    if table.row_count:
        _console().print("", table)
