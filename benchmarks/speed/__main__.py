"""Usage: python -m benchmarks.speed [ROW]... [--runs 5]"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.speed import large, real_sets, verdicts
from benchmarks.support.table import print_header

_ROWS: dict[str, Callable[[Path, int], None]] = {
    **{name: partial(verdicts.assembled, name) for name in real_sets.NAMES},
    "bare": verdicts.bare,
    "large": large.large,
    "panel": large.panel,
    "one-more": large.one_more,
}


def main(
    rows: Annotated[list[str] | None, typer.Argument(help=", ".join(_ROWS))] = None, runs: int = 5
) -> None:
    """Print a table of the median and range of so many runs. By default it has all rows."""
    if unknown := set(rows or ()) - _ROWS.keys():
        raise typer.BadParameter(f"{min(unknown)} is none of {', '.join(_ROWS)}")
    print_header("Work", "fedaoi", "Against", "Milliseconds in")
    for name in rows or _ROWS:
        with tempfile.TemporaryDirectory(prefix="fedaoi-") as scratch:
            _ROWS[name](Path(scratch), runs)


if __name__ == "__main__":
    typer.run(main)
