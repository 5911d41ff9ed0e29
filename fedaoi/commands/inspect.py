"""`fedaoi inspect`."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boards.errors import DataError
from fedaoi.commands.data_options import printable
from fedaoi.commands.golden_option import (
    BackboneOption,
    BitDepthOption,
    FalseRejectsOption,
    GoldenOption,
    recipe_for,
)
from fedaoi.commands.model_options import Json, Model, Runtime, Scale, Threads

if TYPE_CHECKING:
    from models.inspector import Inspection, Recipe

_EXIT_CODES = {"pass": 0, "fail": 1, "error": 2}


def _share(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("must be from 0 to 1")
    return value


def inspect(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_DIR...", show_default=False)],
    model: Model = None,
    golden: GoldenOption = None,
    false_rejects: FalseRejectsOption = None,
    scale: Scale = None,
    confidence: Annotated[
        float | None, typer.Option(callback=_share, help="Replaces all of the model's thresholds.")
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save each board with its calls, and why they fail."),
    ] = None,
    backbone: BackboneOption = None,
    bit_depth: BitDepthOption = None,
    runtime: Runtime = "onnxruntime",
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Give each board a verdict. Exits 1 if any fails, and 2 if any could not be inspected."""
    from models.folder import STARTER, ModelFolder
    from models.inspector import Inspection, Inspector
    from models.recipe_checks import unreachable_classes

    folder = ModelFolder.open(model or STARTER)
    thresholds = {} if confidence is None else dict.fromkeys(folder.manifest.classes, confidence)
    if unreachable_classes(thresholds):
        typer.echo(f"warning: no named defect reaches --confidence {confidence:g}", err=True)
    recipe = recipe_for(
        golden,
        folder,
        scale=scale,
        backbone=backbone,
        false_rejects=false_rejects,
        threads=threads,
        bit_depth=bit_depth,
    )
    recipe = replace(recipe, thresholds=thresholds, floor=1)
    inspector = Inspector(folder, threads, runtime)
    inspector.warm_up(recipe)
    if save:
        save.mkdir(parents=True, exist_ok=True)
    worst = 0
    for path in list(_files(images)):
        began = time.perf_counter()
        if path.is_dir():
            result = Inspection("error", reason=f"{path}: no image can be found in this folder")
        else:
            result = inspector.inspect_file(path, recipe)
        milliseconds = round((time.perf_counter() - began) * 1000, 1)
        print((_json_line if as_json else _line)(path, result, milliseconds), flush=True)
        if result.verdict == "error":
            typer.echo(f"fedaoi: {printable(_cause(path, result))}", err=True)
        elif save:
            try:
                _save(save, path, result, recipe)
            except (DataError, OSError) as error:
                typer.echo(printable(f"fedaoi: {path} was not saved: {error}"), err=True)
                worst = _EXIT_CODES["error"]
        worst = max(worst, _EXIT_CODES[result.verdict])
    raise typer.Exit(worst)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    """A folder gives the pictures anywhere below it, or itself if there are none."""
    from boards.picture_files import describe_others, list_folder

    for path in paths:
        contents = list_folder(path) if path.is_dir() else None
        if contents and contents.others:
            typer.echo(f"note: {printable(describe_others(path, contents.others))}", err=True)
        yield from (contents and contents.pictures) or [path]


def _cause(path: Path, result: "Inspection") -> str:
    return f"{path}: {result.reason.removeprefix(f'{path}: ')}"


def _json_line(path: Path, result: "Inspection", milliseconds: float) -> str:
    row = {"image": str(path), "verdict": result.verdict, "milliseconds": milliseconds}
    reason = {"reason": result.reason} if result.reason else {}
    if result.reference:
        score = result.anomaly_score
        row |= {"reference": result.reference, "anomaly_score": score and round(score, 4)}
    pairs = zip(result.defects.to_json(), result.explanations, strict=True)
    defects = [defect | why.to_json() for defect, why in pairs]
    return json.dumps({**row, "defects": defects, **reason})


def _line(path: Path, result: "Inspection", milliseconds: float) -> str:
    found = ", ".join(f"{n} {label}" for label, n in Counter(result.defects.labels).most_common())
    return printable(f"{result.verdict:<5} {milliseconds:6.0f} ms  {path}  {found}".rstrip())


def _save(folder: Path, path: Path, result: "Inspection", recipe: "Recipe") -> None:
    from boards.images import encode_image, read_image
    from models.drawing import draw_explanations, draw_inspection

    # Never replace a file: it may be another board of the same name, or an input.
    target, copy = folder / f"{path.stem}.jpg", 1
    while target.exists() or target.with_suffix(".why.jpg").exists():
        copy += 1
        target = folder / f"{path.stem}-{copy}.jpg"
    image = read_image(path, bit_depth=recipe.file_bits)
    target.write_bytes(encode_image(draw_inspection(image, result)))
    if (sheet := draw_explanations(image, result, recipe)) is not None:
        target.with_suffix(".why.jpg").write_bytes(encode_image(sheet))
