"""The options that commands share for choosing and running a model."""

import math
from pathlib import Path
from typing import Annotated

import typer


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("must be a number above 0")
    return value


def parse_rate(text: str) -> float:
    """A rate that is written as 1%, 500ppm or 0.01. Anything else is NaN, which fits no range."""
    number, per = text.strip().lower().replace(",", "."), 1
    if number.endswith("%"):
        number, per = number.removesuffix("%"), 100
    elif number.endswith("ppm") and "," not in text:  # 1,000ppm could be one or a thousand
        number, per = number.removesuffix("ppm"), 1_000_000
    try:
        return float(number) / per
    except ValueError:
        return math.nan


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
