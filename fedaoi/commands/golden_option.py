"""The options that give a command its good boards, and the recipe that they lead to."""

import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boards.errors import DataError
from fedaoi.commands.data_options import printable
from fedaoi.commands.model_options import parse_rate

if TYPE_CHECKING:
    from models.folder import ModelFolder
    from models.inspector import Recipe
    from models.reference import Reference


def _share_of_boards(text: str) -> float:
    from models.reference import FALSE_REJECTS_RANGE

    least, most = FALSE_REJECTS_RANGE
    if not least <= (share := parse_rate(text)) <= most:
        raise typer.BadParameter(f"must be from {least:.1%} to {most:.0%}, written as 2% or 0.02")
    return share


GoldenOption = Annotated[
    Path | None,
    typer.Option(
        "--golden",
        metavar="IMAGE_OR_DIR",
        help="A folder of good boards, a reference from `fedaoi teach`, or one golden board.",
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
    """The recipe that `--golden` asks for.

    A folder is taught now. A file is a reference or a golden board, and needs no weights.
    """
    from models.inspector import Recipe
    from models.reference import DEFAULT_FALSE_REJECTS

    if golden is None:
        recipe = Recipe(bit_depth=bit_depth)
    elif golden.is_dir():
        recipe = Recipe(reference=taught(golden, model, scale, backbone, threads, bit_depth)[0])
    else:
        recipe = Recipe.of_file(golden, threads, bit_depth)
    if false_rejects is not None and not recipe.reference:
        raise DataError("--false-rejects needs a folder of good boards or a reference in --golden")
    return replace(recipe, scale=scale, false_rejects=false_rejects or DEFAULT_FALSE_REJECTS)


def taught(
    folder: Path,
    model: "ModelFolder",
    scale: float | None,
    backbone: Path | None,
    threads: int | None,
    bit_depth: int | None,
    confirmed: Collection[Path] = (),
) -> tuple["Reference", list[Path]]:
    """Teach a reference, and return it with its pictures. Says what was left out, and why."""
    from boards.good_folder import read_good_folder
    from boards.picture_files import describe_others
    from fedaoi.backbone import find_or_fetch
    from models.reference import find_backbone, teach

    good = read_good_folder(folder)
    for skipped in good.skipped:
        say(f"warning: {skipped}/ is left out: by its name it holds no good boards")
    if good.others:
        say(f"note: {describe_others(folder, good.others)}")
    by_file = {path.resolve(): path for path in good.pictures}
    if strays := [path for path in confirmed if path.resolve() not in by_file]:
        raise DataError(f"{strays[0]}: is not among the good boards in {folder}")
    weights = find_backbone(backbone) if backbone else find_or_fetch()
    try:
        reference = teach(
            good.pictures,
            weights,
            model,
            confirmed=[by_file[path.resolve()] for path in confirmed],
            scale=scale,
            bit_depth=bit_depth,
            threads=threads,
        )
    except DataError as error:
        raise DataError(f"{folder}: {error}") from error
    for path, board in zip(good.pictures, reference.boards, strict=True):
        if board.problem:
            way_back = ". If it is good, name it in `fedaoi teach --confirm`" * board.unusual
            say(f"warning: {path} is left out of the good boards: {board.problem}{way_back}")
    used = sum(not board.problem for board in reference.boards)
    say(f"Taught reference {reference.id} from {used} good board{'s' * (used != 1)}.")
    return reference, good.pictures


def say(text: str) -> None:
    """Tell the person at the terminal, and leave standard output to the results."""
    print(printable(text), file=sys.stderr)
