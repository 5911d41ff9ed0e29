"""A study as one HTML page that needs no other file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure
from rich.filesize import decimal

from boards.partition.bubbles import bubble_plot
from fedaoi.study.config import StudyConfig
from fedaoi.study.summary import METRICS, JsonObject, SummaryRow, caution, rows_of, with_spread
from fileio.atomic import write_atomically
from models.evaluation.report.plots import confusion_plot, figure_url, plain

_LINE_STYLES = {"local": ":", "federated": "-", "centralized": "--"}


def write_report(results: JsonObject, config: StudyConfig, out: Path) -> Path:
    """Write a study's report into `out`, and return its path."""
    rows = rows_of(results["runs"])
    panels = {"map50": "All test boards"}
    if config.arrival:
        panels = {"earlier": "Earlier classes and designs", "newcomer": "The newcomer"}
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    templates.filters.update(spread=with_spread, size=decimal)
    page = templates.get_template("report.html").render(
        results=results,
        config=config,
        rows=rows,
        metrics=METRICS,
        caution=caution(results["summary"]),
        bubbles=figure_url(bubble_plot(results["partitions"][0])),
        curves=figure_url(_curves(rows, panels, config.training.local_steps == "share")),
        confusions={
            row.title: confusion_plot(
                np.sum([run["confusion"] for run in row.runs], axis=0), results["classes"]
            )
            for row in rows
        },
    )
    write_atomically(path := out / "report.html", page.encode(errors="replace"))
    return path


def _curves(rows: Sequence[SummaryRow], panels: dict[str, str], local_shares: bool) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    grid = figure.subplots(1, len(panels), squeeze=False, sharey=True)[0]
    for axes, (key, title) in zip(grid, panels.items(), strict=True):
        for row in rows:
            steps, by_seed = _curve(row, key, local_shares)
            style = _LINE_STYLES[row.kind["arm"]]
            (line,) = axes.plot(steps, by_seed.mean(axis=0), style, marker="o", markersize=4)
            band = by_seed.min(axis=0), by_seed.max(axis=0)
            axes.fill_between(steps, *band, color=line.get_color(), alpha=0.15, linewidth=0)
        axes.set(title=title, xlabel="training steps", xlim=(0, None))
        axes.grid(alpha=0.3)
    grid[0].set_ylabel("mAP50")
    titles = [plain(row.title) for row in rows]
    figure.legend(grid[0].lines, titles, loc="outside right upper", frameon=False)
    return figure


def _curve(row: SummaryRow, key: str, local_shares: bool) -> tuple[np.ndarray, np.ndarray]:
    """Steps, and a (seeds, points) table. Lone sites are averaged, and their steps summed."""
    steps = np.array([point["step"] for point in row.runs[0]["curve"]])
    shares = steps / steps[-1]
    by_seed: dict[int, list[np.ndarray]] = {}
    for run in row.runs:
        own, values = zip(*((p["step"] / run["steps"], p[key]) for p in run["curve"]), strict=True)
        by_seed.setdefault(run["seed"], []).append(np.interp(shares, own, values))
    total = sum(run["steps"] for run in row.runs) / len(by_seed) if local_shares else steps[-1]
    return shares * total, np.array([np.mean(curves, axis=0) for curves in by_seed.values()])
