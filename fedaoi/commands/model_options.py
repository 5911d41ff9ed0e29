"""The options that commands share for choosing and running a model."""

import math
from pathlib import Path
from typing import Annotated

import typer


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above 0")
    return value


Model = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="A model folder. Default: the starter model.")
]
Out = Annotated[Path, typer.Option(metavar="FOLDER", help="The model folder to write.")]
Scale = Annotated[
    float | None,
    typer.Option(
        callback=positive, help="Multiplies a frame's sides, to make defects about 32 px."
    ),
]
Runtime = Annotated[str, typer.Option(help="onnxruntime, or openvino with that extra installed.")]
Threads = Annotated[int | None, typer.Option(min=1, help="Default: one for each core, up to 8.")]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
