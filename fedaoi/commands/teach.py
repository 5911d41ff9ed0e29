"""`fedaoi teach`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boards.errors import DataError
from fedaoi.commands.golden_option import BackboneOption, BitDepthOption, say, taught
from fedaoi.commands.model_options import Model, Scale, Threads

if TYPE_CHECKING:
    from models.reference import Reference


def teach(
    good: Annotated[
        Path,
        typer.Argument(metavar="GOOD_DIR", help="Pictures of good boards.", show_default=False),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="Write the reference here.", show_default=False)
    ],
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Draw the golden board with its outline, what varies, and suspects."
        ),
    ] = None,
    confirm: Annotated[
        list[Path] | None,
        typer.Option(metavar="IMAGE", help="Teach this board though it is unusual. Repeat it."),
    ] = None,
    model: Model = None,
    scale: Scale = None,
    backbone: BackboneOption = None,
    bit_depth: BitDepthOption = None,
    threads: Threads = None,
) -> None:
    """Teach a product from its good boards, and write the reference that --golden takes."""
    from fileio.atomic import write_atomically
    from models.folder import STARTER, ModelFolder
    from models.reference.storage import is_reference

    if not good.is_dir():
        raise DataError(f"{good}: no such folder of good boards")
    if out.exists() and not is_reference(out):
        raise DataError(f"{out}: exists and is no reference, so it is not replaced")
    if save and save.resolve().is_relative_to(good.resolve()):
        raise DataError(f"{save}: is inside {good}, where the drawings would be taught next time")
    for folder in filter(None, (out.parent, save)):
        folder.mkdir(parents=True, exist_ok=True)  # A wrong path should fail before the long part.
    folder_of_model = ModelFolder.open(model or STARTER)
    reference, pictures = taught(
        good, folder_of_model, scale, backbone, threads, bit_depth, confirm or ()
    )
    write_atomically(out, reference.to_bytes())
    say(f"Wrote {out}.")
    if save:
        _draw(reference, pictures, save)
        say(f"Only what lies inside the line in {save / 'outline.jpg'} is inspected.")


def _draw(reference: "Reference", pictures: list[Path], folder: Path) -> None:
    from boards.boxes import Boxes
    from boards.drawing import draw_boxes, draw_outline
    from boards.images import encode_image, read_image

    drawings = {
        "outline": draw_outline(reference.golden_picture(), reference.outline),
        "variation": draw_outline(reference.variation_map(), reference.outline),
    }
    for number, (path, board) in enumerate(zip(pictures, reference.boards, strict=True), 1):
        if board.places:
            places = Boxes.of(board.places, ["unusual"] * len(board.places))
            drawings[f"unusual-{number}-{path.stem}"] = draw_boxes(read_image(path), places)
    for name, drawing in drawings.items():
        (folder / f"{name}.jpg").write_bytes(encode_image(drawing))
