"""`fedaoi labels`: import a labelled set into a station, and export the station's labels."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from boards.errors import DataError
from boards.formats.entries import Purpose
from fedaoi.commands.data_options import (
    AsJson,
    ClassMap,
    Data,
    Out,
    Split,
    To,
    UnlabelledAreClean,
    WithGolden,
    load_dataset,
    report_problems,
    save_set,
    with_progress,
)
from service.errors import ServiceError
from service.ownership import require_owner

if TYPE_CHECKING:
    from agent.config import AgentConfig
    from agent.store import Store
    from boards.samples import Dataset, Sample

app = typer.Typer(
    help="Import and export a station's labels. The station may be running.", no_args_is_help=True
)

Config = Annotated[Path, typer.Option(help="The station's config file.")]


@app.command("import")
def import_labels(
    data: Data,
    config: Config,
    split: Split = None,
    with_golden: WithGolden = False,
    class_map: ClassMap = None,
    unlabelled_are_clean: UnlabelledAreClean = False,
    scale: Annotated[
        float | None,
        typer.Option(min=0.05, max=8, help="The images' scale, if not the current product's."),
    ] = None,
    keep_unknown: Annotated[
        bool,
        typer.Option("--keep-unknown", help="Also store classes that the model does not have yet."),
    ] = False,
    author: Annotated[str, typer.Option(help="The name shown beside these labels.")] = "import",
    as_json: AsJson = False,
) -> None:
    """Copy a labelled set into the station. An image that has a label there is left as it is."""
    from agent.labelling import import_export
    from models.inspector import RESERVED_LABELS

    settings = _settings(config)
    manifest = import_export.live_model(settings).manifest
    dataset = load_dataset(
        data,
        split=split,
        purpose=Purpose.SITE_DATA,
        with_golden=with_golden,
        class_map=class_map,
        known_classes=manifest.classes,
        unlabelled_are_clean=unlabelled_are_clean,
    )
    used = {label for sample in dataset.samples for label in sample.boxes.labels}
    # A second import cannot mend the first, so a misspelt class must not get in unnoticed.
    if (unknown := sorted(used - {*manifest.classes, *RESERVED_LABELS})) and not keep_unknown:
        raise DataError(
            f"{data}: nothing was imported, because the station's model has no class "
            f"{', '.join(unknown)}. Use --class-map OLD=NEW with one of "
            f"{', '.join(manifest.classes)}, or --keep-unknown to store them until it is added"
        )
    with closing(_open_store(settings)) as store:
        scale = scale or import_export.product_scale(store, settings)
        if manifest.framing.is_two_pass:  # other networks take defects of many sizes
            _warn_of_scale(dataset, scale or manifest.scale)
        samples = with_progress(dataset.samples, "Importing", len(dataset.samples))
        result = import_export.import_samples(
            store, _while_there_is_room(samples, settings), dataset.classes, scale, author
        )
    report_problems(result.problems)
    if as_json:
        print(json.dumps(asdict(result) | {"problems": [*dataset.problems, *result.problems]}))
    else:
        print(f"Added {result.added:,} boards; {result.already_there:,} were there already.")


@app.command("export")
def export_labels(
    config: Config,
    to: To,
    out: Out,
    product: Annotated[str, typer.Option(help="Only this product's boards.")] = "",
) -> None:
    """Write the station's labelled boards as YOLO, COCO, Pascal VOC or CVAT XML."""
    from agent.labelling import import_export

    settings = _settings(config)
    if not settings.state_dir.is_dir():
        raise DataError(f"{settings.state_dir}: no such folder, so the station has no labels")
    classes = import_export.live_model(settings).manifest.classes
    with closing(_open_store(settings)) as store:
        found = import_export.station_labels(store, classes, product)
    report_problems(found.losses)
    if not found.items:
        which = f" of the product {product}" if product else ""
        raise DataError(f"{settings.state_dir}: the station has no labelled boards{which}")
    save_set(found, out, to)


def _settings(config: Path) -> "AgentConfig":
    from agent.config import AgentConfig
    from service.config import load_config

    return load_config(config, AgentConfig)


def _open_store(settings: "AgentConfig") -> "Store":
    from agent.store.opening import open_store

    require_owner(settings.state_dir)
    return open_store(settings.state_dir)


def _while_there_is_room(
    samples: "Iterable[Sample]", settings: "AgentConfig"
) -> "Iterator[Sample]":
    """Yield samples until the disk reaches the reserve that the running line needs."""
    for done, sample in enumerate(samples):
        free = shutil.disk_usage(settings.state_dir).free - sample.image.stat().st_size
        if free < settings.storage.min_free_mb * 1e6:
            raise ServiceError(
                f"{settings.state_dir}: the import stopped after {done:,} boards, to leave "
                "storage.min_free_mb free; make room and run it again"
            )
        yield sample


def _warn_of_scale(dataset: "Dataset", scale: float) -> None:
    from boards.boxes import Boxes
    from boards.checking import box_sizes
    from models.detector.scale import suggest_scale
    from models.inspector import RESERVED_LABELS

    boxes = Boxes.join([sample.boxes for sample in dataset.samples])
    sizes = box_sizes(boxes[[label not in RESERVED_LABELS for label in boxes.labels]])
    suggested = suggest_scale(sizes) if len(sizes) else scale
    if not 0.5 < suggested / scale < 2:
        report_problems([f"the scale is {scale:g}, but these defects suit --scale {suggested:g}"])
