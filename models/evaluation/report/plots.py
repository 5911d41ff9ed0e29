"""The report's charts, as data URLs."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from models.evaluation.metrics import BoardDetections, interpolated_precision, ranked
from models.evaluation.mistakes import trade_off


def data_url(data: bytes, kind: str) -> str:
    """An encoded image as a URL. `kind` is its media subtype, such as `png`."""
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def figure_url(figure: Figure) -> str:
    """A figure as a PNG data URL."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return data_url(buffer.getvalue(), "png")


def plain(text: str) -> str:
    """Escape dollar signs, between which matplotlib would read a formula."""
    return text.replace("$", r"\$")


def confusion_plot(matrix: NDArray[Any], classes: Sequence[str]) -> str:
    """Plot a `confusion_matrix`, of shape (classes + 1, classes + 1)."""
    figure = Figure(figsize=(5.6, 4.6), layout="constrained")
    axes = figure.subplots()
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    names = [plain(name) for name in classes]
    axes.set_xticks(range(len(matrix)), [*names, "escaped"], rotation=35, ha="right")
    axes.set_yticks(range(len(matrix)), [*names, "false call"])
    axes.set(xlabel="called as", ylabel="labelled as")
    for row, column in np.argwhere(matrix):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=colour)
    return figure_url(figure)


def precision_recall_plot(outcomes: Sequence[BoardDetections], classes: Sequence[str]) -> str:
    """One precision-recall curve for each class, at IoU 0.5."""
    figure = Figure(figsize=(5.6, 4.6), layout="constrained")
    axes = figure.subplots()
    for label in classes:
        _, right, defects = ranked(outcomes, label)
        precision = interpolated_precision(right[:, 0], ~right[:, 0], defects)
        axes.plot(np.linspace(0, 1, len(precision)), precision, label=plain(label))
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    return figure_url(figure)


def trade_off_plot(outcomes: Sequence[BoardDetections]) -> str:
    """Escapes against false calls per board, as the threshold moves."""
    figure = Figure(figsize=(5.6, 4.6), layout="constrained")
    axes = figure.subplots()
    thresholds = np.arange(5, 85, 1) / 100
    escapes, false_calls = trade_off(outcomes, thresholds).T
    axes.plot(false_calls, escapes)
    for at in range(5, len(thresholds), 10):
        point = (false_calls[at], escapes[at])
        axes.plot(*point, "o", color="black", markersize=4)
        axes.annotate(f"{thresholds[at]:.1f}", point, xytext=(5, 4), textcoords="offset points")
    axes.set(xlabel="false calls a board", ylabel="escapes a board")
    axes.grid(alpha=0.3)
    return figure_url(figure)
