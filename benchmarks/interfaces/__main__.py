"""Usage: python -m benchmarks.interfaces [PART]... [--size small|large] [--runs 5]"""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.interfaces import parts
from benchmarks.interfaces.products import SIZES
from benchmarks.support.table import median_and_range, print_header, print_row

_PARTS = {
    "commands": parts.commands,
    "station": parts.running_station,
    "changeover": parts.changeover,
    "round": parts.learning_round,
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(_PARTS))] = None,
    size: Annotated[list[str] | None, typer.Option(help=", ".join(SIZES))] = None,
    runs: int = 5,
) -> None:
    """Print a table of milliseconds, with the median and range of what is quick to repeat."""
    products = [SIZES[name]() for name in size or SIZES]
    print_header("Milliseconds", *(product.title for product in products))
    for name in names or _PARTS:
        columns = []
        for product in products:
            with tempfile.TemporaryDirectory(prefix="fedaoi-") as scratch:
                columns.append(dict(_PARTS[name](product, Path(scratch), runs)))
        for row in dict.fromkeys(row for column in columns for row in column):
            print_row(row, *(median_and_range(one[row]) if row in one else "" for one in columns))


if __name__ == "__main__":
    typer.run(main)
