"""`fedaoi data`: check, convert, make and partition labelled data sets."""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boards.errors import DataError
from boards.formats.entries import Format
from fedaoi.commands.data_options import (
    AsJson,
    ClassMap,
    Data,
    Out,
    Split,
    To,
    UnlabelledAreClean,
    Written,
    report_problems,
    save_set,
    with_progress,
)
from fedaoi.commands.data_partition import partition

if TYPE_CHECKING:
    from boards.dataset import LabelledSet

PROBLEMS_FOUND = 1
_SIDES = range(256, 4097)

app = typer.Typer(help="Check, convert, make and partition labelled data.", no_args_is_help=True)

Only = Annotated[
    str | None,
    typer.Option(
        "--from",
        parser=str.lower,
        metavar="FORMAT",
        help=f"Where DATA has several, read only one, such as {', '.join(Format)}.",
    ),
]
AcceptPredictions = Annotated[
    bool,
    typer.Option(
        "--accept-predictions",
        help="Take boxes that a model drew as labels: a person checked them.",
    ),
]


@app.command()
def check(
    data: Data,
    split: Split = None,
    class_map: ClassMap = None,
    unlabelled_are_clean: UnlabelledAreClean = False,
    accept_predictions: AcceptPredictions = False,
    only: Only = None,
    model: Annotated[
        Path | None, typer.Option(help="Check against this model's classes and scale.")
    ] = None,
    scale: Annotated[
        float | None, typer.Option(min=0.01, max=100, help="The scale, if not the model's.")
    ] = None,
    contact_sheet: Annotated[
        Path | None, typer.Option(metavar="PNG|JPG", help="Save examples of each class.")
    ] = None,
    decode: Annotated[
        bool, typer.Option("--decode", help="Also decode every image, to find damage inside.")
    ] = False,
    show_all: Annotated[
        bool, typer.Option("--all", help="List every problem, and every unused file.")
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if there is a problem.")] = False,
    as_json: AsJson = False,
) -> None:
    """Count images and boxes, and list every problem."""
    from boards.class_names import ClassMatcher, parse_class_map
    from boards.dataset import read_labelled_set
    from boards.samples import STARTER_CLASSES
    from fedaoi.commands.data_report import print_report, report_on

    if contact_sheet and contact_sheet.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise DataError(f"{contact_sheet}: a contact sheet's name ends in .png or .jpg")
    classes: tuple[str, ...] = STARTER_CLASSES
    if model:
        from models.folder import ModelFolder

        manifest = ModelFolder.open(model).manifest
        classes, scale = tuple(manifest.classes), scale or manifest.scale
    matcher = ClassMatcher(classes, parse_class_map(class_map or ()))
    found = read_labelled_set(
        data,
        split=split,
        matcher=matcher,
        only=only,
        unlabelled_are_clean=unlabelled_are_clean,
        accept_predictions=accept_predictions,
    )
    report = report_on(found, scale or 1.0, decode)
    if as_json:
        print(json.dumps(report))
    else:
        print_report(report, show_all)
    if contact_sheet:
        _save_contact_sheet(found, data, contact_sheet)
    if strict and report["problems"]:
        raise typer.Exit(PROBLEMS_FOUND)


def _save_contact_sheet(found: "LabelledSet", data: Path, path: Path) -> None:
    from boards.contact_sheet import contact_sheet
    from boards.dataset import require_images
    from boards.images import encode_image
    from fileio.atomic import write_atomically

    require_images(data, found)
    write_atomically(path, encode_image(contact_sheet(found), path.suffix.lower()))
    print(f"Saved the contact sheet as {path}", file=sys.stderr)


@app.command()
def convert(
    data: Data,
    to: To,
    out: Out,
    split: Split = None,
    class_map: ClassMap = None,
    unlabelled_are_clean: UnlabelledAreClean = False,
    accept_predictions: AcceptPredictions = False,
    only: Only = None,
) -> None:
    """Write a data set as YOLO, COCO, Pascal VOC or CVAT XML."""
    from boards.class_names import ClassMatcher, parse_class_map
    from boards.dataset import read_labelled_set
    from boards.formats.writing.folder import require_new_folder

    require_new_folder(out)
    matcher = ClassMatcher(class_map=parse_class_map(class_map or ()))
    found = read_labelled_set(
        data,
        split=split,
        matcher=matcher,
        only=only,
        unlabelled_are_clean=unlabelled_are_clean,
        accept_predictions=accept_predictions,
    )
    report_problems([*found.losses, *found.notes])
    save_set(found, out, to)


@app.command()
def synth(
    out: Out,
    to: To = Written.YOLO,
    boards: Annotated[int, typer.Option(min=1, help="How many boards.")] = 100,
    designs: Annotated[int, typer.Option(min=1, help="How many layouts they share.")] = 4,
    defects: Annotated[int, typer.Option(min=1, max=100, help="The most on one board.")] = 5,
    clean: Annotated[float, typer.Option(min=0, max=1, help="The share with no defect.")] = 0.1,
    size: Annotated[str, typer.Option(metavar="WxH", help="In pixels.")] = "640x480",
    classes: Annotated[
        str, typer.Option(metavar="A,B", help="Only these of the starter's classes.")
    ] = "",
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Make synthetic boards with their labels, and a golden board for each design."""
    from boards.dataset import LabelledSet
    from boards.formats.writing.folder import require_new_folder
    from boards.synthetic_set import SyntheticSpec, synthesise

    require_new_folder(out)
    order = SyntheticSpec(
        boards, designs, defects, clean, _size(size), _starter_classes(classes), seed
    )
    with tempfile.TemporaryDirectory(prefix="fedaoi-synth-") as folder:
        items = with_progress(synthesise(order, Path(folder)), "Drawing", boards)
        save_set(LabelledSet(tuple(items), tuple(order.classes)), out, to)


app.command()(partition)


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,5})\s*[xX*]\s*(\d{1,5})\s*", text)
    if not match or not all(int(side) in _SIDES for side in match.groups()):
        raise DataError(f"--size {text}: give WxH, each from {_SIDES[0]} to {_SIDES[-1]}")
    return int(match[1]), int(match[2])


def _starter_classes(text: str) -> tuple[str, ...]:
    from boards.class_names import ClassMatcher

    matcher = ClassMatcher()
    wanted = tuple(dict.fromkeys(filter(None, map(matcher.match, text.split(",")))))
    if unknown := [name for name in wanted if name not in matcher.known]:
        raise DataError(f"--classes: {unknown[0]} is not one of {', '.join(matcher.known)}")
    return wanted or matcher.known
