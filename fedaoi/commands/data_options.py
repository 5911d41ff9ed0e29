"""The arguments of every command that takes a data set, and how its problems are told."""

import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from boards.formats.entries import Format, Purpose

if TYPE_CHECKING:
    from boards.dataset import LabelledSet
    from boards.samples import Dataset

PROBLEMS_SHOWN = 10

Step = TypeVar("Step")


class Written(StrEnum):
    YOLO = Format.YOLO
    COCO = Format.COCO
    VOC = Format.VOC
    CVAT = Format.CVAT


Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="Labelled boards as a folder, zip or label file. The format is detected.",
        show_default=False,
    ),
]
Split = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE|NAME",
        help="Use the images that FILE lists, the set's own train, val or test split, or all. "
        "By default, training leaves out the images that scoring uses.",
    ),
]
WithGolden = Annotated[
    bool, typer.Option("--with-golden", help="Pair each image with the set's known good board.")
]
ClassMap = Annotated[
    list[str] | None,
    typer.Option(
        metavar="OLD=NEW|FILE",
        help="Rename a class, or leave it out with OLD=. Repeat it, or give a file of such lines.",
    ),
]
UnlabelledAreClean = Annotated[
    bool,
    typer.Option(
        "--unlabelled-are-clean",
        help="Count images that have no label, or that nobody seems to have opened, as clean.",
    ),
]
To = Annotated[Written, typer.Option(case_sensitive=False, help="The format to write.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder to write to.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def load_dataset(
    data: Path,
    *,
    split: Path | None = None,
    purpose: Purpose | None = None,
    with_golden: bool = False,
    class_map: Sequence[str] | None = None,
    known_classes: Iterable[str] | None = None,
    unlabelled_are_clean: bool = False,
) -> "Dataset":
    """Read a data set, and tell its summary and its problems on standard error."""
    from boards.class_names import parse_class_map
    from boards.dataset import read_dataset
    from boards.samples import STARTER_CLASSES

    dataset = read_dataset(
        data,
        split=split,
        purpose=purpose,
        with_golden=with_golden,
        class_map=parse_class_map(class_map or ()),
        known_classes=known_classes or STARTER_CLASSES,
        unlabelled_are_clean=unlabelled_are_clean,
    )
    print(dataset.summary, file=sys.stderr)
    report_problems(dataset.problems)
    return dataset


def save_set(found: "LabelledSet", out: Path, to: Written) -> None:
    from boards.formats.writing.folder import write_set

    for note in write_set(found, out, Format(to)):
        print(f"note: {printable(note)}", file=sys.stderr)
    what = f"{len(found.items):,} images with {found.box_counts.total():,} boxes"
    print(f"Wrote {what if found.has_images else f'only the labels of {what}'} to {out}")


def with_progress(steps: Iterable[Step], doing: str, total: int) -> Iterable[Step]:
    """A progress bar on standard error, when a person is watching."""
    from rich.console import Console
    from rich.progress import track

    if not sys.stderr.isatty():
        return steps
    return track(steps, doing, total, console=Console(stderr=True), transient=True)


def report_problems(problems: Sequence[str]) -> None:
    for problem in problems[:PROBLEMS_SHOWN]:
        print(f"warning: {printable(problem)}", file=sys.stderr)
    if (more := len(problems) - PROBLEMS_SHOWN) > 0:
        print(f"warning: {more:,} more; `fedaoi data check --all` lists them", file=sys.stderr)


def printable(text: str) -> str:
    """Escape control characters, which file names may hold and a terminal would obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
