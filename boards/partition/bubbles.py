"""Class against site, as a table and as a bubble plot."""

from collections import Counter
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from boards.samples import Sample

NO_DEFECT = "no defect"
_CELL_INCHES = 0.62
_LARGEST_INCHES = 24


def class_table(sites: Mapping[str, Sequence[Sample]]) -> dict[str, dict[str, int]]:
    """For each site, the boards that show each class. A board counts for every class on it."""
    counts = {
        name: Counter(label for one in boards for label in set(one.boxes.labels) or [NO_DEFECT])
        for name, boards in sites.items()
    }
    classes = sorted(set().union(*counts.values()), key=lambda label: (label == NO_DEFECT, label))
    return {name: {label: row[label] for label in classes} for name, row in counts.items()}


def bubble_plot(table: Mapping[str, Mapping[str, int]]) -> Figure:
    """Plot class against site. A bubble's area is in proportion to its boards."""
    classes = list(next(iter(table.values())))
    cell = min(_CELL_INCHES, _LARGEST_INCHES / max(len(table), len(classes)))
    size = (2 + cell * max(len(table), 4), 1.1 + cell * max(len(classes), 2))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    most = max(max(row.values()) for row in table.values())
    for x, row in enumerate(table.values()):
        areas = [(cell * 64) ** 2 * count / most for count in row.values()]
        colours = [f"C{y}" for y in range(len(row))]
        axes.scatter([x] * len(row), range(len(row)), areas, colours, alpha=0.45, linewidths=0)
        for y, count in enumerate(row.values()):
            if count and cell > _CELL_INCHES / 2:
                axes.text(x, y, str(count), ha="center", va="center", fontsize=9)
    axes.set_xticks(range(len(table)), list(table), rotation=0 if len(table) < 10 else 90)
    axes.set_yticks(range(len(classes)), classes, parse_math=False)
    axes.set(xlim=(-0.6, len(table) - 0.4), ylim=(len(classes) - 0.4, -0.6), axisbelow=True)
    axes.set_title("Boards of each class")
    axes.grid(alpha=0.25)
    return figure
