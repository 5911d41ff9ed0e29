"""A run's learning curves, as a table and as a picture."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

_SCORES = {"map50": "mAP50", "map50_95": "mAP50-95"}


def save_curves(curve: Sequence[Mapping[str, float]], folder: Path) -> None:
    """Write `curves.csv` and `curves.png` into `folder`."""
    with (folder / "curves.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, ["step", "loss", *_SCORES])
        writer.writeheader()
        writer.writerows({key: round(value, 4) for key, value in row.items()} for row in curve)
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    steps = [row["step"] for row in curve]
    left.plot(steps, [row["loss"] for row in curve], marker=".")
    left.set(title="Training loss", xlabel="step")
    right.set(title="Validation boards", xlabel="step", ylim=(0, 1))
    if curve and "map50" in curve[0]:
        for key, name in _SCORES.items():
            right.plot(steps, [row[key] for row in curve], marker=".", label=name)
        right.legend()
    figure.savefig(folder / "curves.png", dpi=90)
