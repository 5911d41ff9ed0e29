"""A study's findings, as JSON and CSV."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from boards.partition.bubbles import class_table
from fedaoi.study.config import StudyConfig
from fedaoi.study.datasets import SiteSplit, joined
from fedaoi.study.plan import Run
from fedaoi.study.state import FORMAT, RunRecord, load_result
from fedaoi.study.summary import METRICS, JsonObject, rows_of, summarise_arrival, summarise_rows
from fileio.atomic import write_atomically

_NAMES = ("arm", "strategy", "architecture", "site", "new_boards", "seed")
_COSTS = ("boards", "steps", "seconds", "bytes_up", "bytes_down")


def gather(
    config: StudyConfig,
    splits: Sequence[SiteSplit],
    runs: Sequence[Run],
    folder: Path,
    failures: Mapping[Run, str],
) -> JsonObject:
    entries = [_entry(run, record) for run in runs if (record := load_result(folder / run.name))]
    rows = rows_of(entries)
    return {
        "format_version": FORMAT,
        "title": config.title,
        "settings": config.model_dump(mode="json"),
        "classes": list(runs[0].classes),
        "scale": runs[0].scale,
        "test_boards": len(splits[0].test),
        "partitions": [class_table(split.final_sites) for split in splits],
        "summary": summarise_rows(rows),
        "arrival": summarise_arrival(rows, config.arrival.enough) if config.arrival else [],
        "runs": entries,
        "failed": [{"run": run.title, "cause": cause} for run, cause in failures.items()],
    }


def _entry(run: Run, record: RunRecord) -> JsonObject:
    sites = joined(run.sites, run.newcomer) if run.method else run.sites
    return {
        "arm": run.arm,
        "strategy": run.method.title if run.method else None,
        "architecture": run.start.architecture,
        "site": run.site,
        "new_boards": run.new_boards,
        "seed": run.seed,
        **record.scores,
        "before_arrival": record.before_arrival,
        "start": run.start.model_id or "scratch",
        "boards": len({sample for boards in sites.values() for sample in boards}),
        "steps": record.steps,
        "seconds": round(record.seconds, 1),
        "bytes_up": record.bytes_up,
        "bytes_down": record.bytes_down,
        "curve": record.curve,
        "refusals": record.refusals,
        "model": f"runs/{run.name}/model",
    }


def write_results(results: JsonObject, out: Path) -> None:
    write_atomically(out / "results.json", json.dumps(results, indent=1).encode())
    runs, classes = results["runs"], results["classes"]
    columns = (*_NAMES, *METRICS, *_COSTS)
    _write_csv(
        out / "results.csv",
        [*columns, *(f"map50_{name}" for name in classes)],
        (
            [run[key] for key in columns]
            + [run["classes"].get(name, {}).get("map50") for name in classes]
            for run in runs
        ),
    )
    _write_csv(
        out / "curves.csv",
        [*_NAMES, "step", "map50"],
        (
            [*(run[key] for key in _NAMES), p["step"], p["map50"]]
            for run in runs
            for p in run["curve"]
        ),
    )


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_cell(value) for value in row] for row in rows)])
    write_atomically(path, text.getvalue().encode(errors="replace"))


def _cell(value: object) -> object:
    """A spreadsheet would run a label that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return round(value, 4) if isinstance(value, float) else value
