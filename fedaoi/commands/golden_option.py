"""The options that give a command its good boards, and the recipe that they lead to."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boards.errors import DataError
from fedaoi.commands.data_options import printable

if TYPE_CHECKING:
    from models.folder import ModelFolder
    from models.inspector import Recipe
    from models.reference import Reference


def _share_of_boards(text: str) -> float:
    from models.reference import FALSE_REJECTS_RANGE

    least, most = FALSE_REJECTS_RANGE
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not least <= share <= most:
        raise typer.BadParameter(f"must be from {least:.1%} to {most:.0%}, written as 2% or 0.02")
    return share


GoldenOption = Annotated[
    Path | None,
    typer.Option(
        "--golden",
        metavar="IMAGE_OR_DIR",
        help="A folder of good boards to teach the product from, or one golden board.",
    ),
]
BackboneOption = Annotated[
    Path | None,
    typer.Option(
        "--backbone",
        metavar="FOLDER",
        help="The weights that teaching needs, from `fedaoi backbone --out`. Default: download.",
    ),
]
FalseRejectsOption = Annotated[
    float | None,
    typer.Option(
        "--false-rejects",
        parser=_share_of_boards,
        metavar="RATE",
        help="Sensitivity, as the share of good boards that may be rejected. Default: 5%.",
    ),
]
BitDepthOption = Annotated[
    int | None,
    typer.Option(
        "--bit-depth",
        min=8,
        max=16,
        metavar="BITS",
        help="The bits that the camera uses in 16-bit files. Default: as in the good boards.",
    ),
]


def recipe_for(
    golden: Path | None,
    model: "ModelFolder",
    *,
    scale: float | None = None,
    backbone: Path | None = None,
    false_rejects: float | None = None,
    threads: int | None = None,
    bit_depth: int | None = None,
) -> "Recipe":
    """A folder is taught as a reference, and a file is a golden board, which needs no weights."""
    from boards.images import bit_depth_of, read_image
    from models.golden import Golden
    from models.inspector import Recipe
    from models.reference import DEFAULT_FALSE_REJECTS

    if golden and golden.is_dir():
        reference = _taught(golden, model, scale, backbone, threads, bit_depth)
        return Recipe(
            scale, reference=reference, false_rejects=false_rejects or DEFAULT_FALSE_REJECTS
        )
    if false_rejects is not None:
        raise DataError("--false-rejects needs a folder of good boards in --golden")
    if golden is None:
        return Recipe(scale, bit_depth=bit_depth)
    bit_depth = bit_depth or bit_depth_of([golden])
    picture = read_image(golden, bit_depth=bit_depth)
    try:
        return Recipe(scale, golden=Golden(picture), bit_depth=bit_depth)
    except DataError as error:
        raise DataError(f"{golden}: {error}") from error


def _taught(
    folder: Path,
    model: "ModelFolder",
    scale: float | None,
    named: Path | None,
    threads: int | None,
    bit_depth: int | None,
) -> "Reference":
    from boards.picture_files import pictures_below
    from fedaoi.backbone import find_or_fetch
    from models.reference import find_backbone, teach

    if not (pictures := list(pictures_below(folder))):
        raise DataError(f"{folder}: no picture of a good board can be found in this folder")
    weights = find_backbone(named) if named else find_or_fetch()
    try:
        reference = teach(
            pictures, weights, model, scale=scale, bit_depth=bit_depth, threads=threads
        )
    except DataError as error:
        raise DataError(f"{folder}: {error}") from error
    for path, board in zip(pictures, reference.boards, strict=True):
        if board.problem:
            _say(f"warning: {path} is left out of the good boards: {board.problem}")
        elif board.unusual:
            _say(f"warning: {path} is unlike the other good boards; check that it is good")
    used = sum(not board.problem for board in reference.boards)
    _say(f"Taught reference {reference.id} from {used} good board{'s' * (used != 1)}.")
    return reference


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
