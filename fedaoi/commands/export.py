"""`fedaoi export`."""

from pathlib import Path
from typing import Annotated

import typer

from boards.formats.entries import Purpose
from fedaoi.commands.data_options import ClassMap, Split, WithGolden, load_dataset, printable
from fedaoi.commands.model_options import Out, Scale


def export(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="M_OR_PT", help="A model folder, or an ultralytics .pt that you trust."
        ),
    ],
    out: Out,
    int8: Annotated[
        bool, typer.Option("--int8", help="Add INT8 where it is faster and as good. Needs --data.")
    ] = False,
    data: Annotated[
        Path | None, typer.Option(help="Labelled boards to calibrate and check INT8 on.")
    ] = None,
    split: Split = None,
    with_golden: WithGolden = False,
    class_map: ClassMap = None,
    scale: Scale = None,
) -> None:
    """Write a model folder whose ONNX files are checked against PyTorch."""
    if int8 != (data is not None):
        raise typer.BadParameter("--int8 and --data go together")

    from boards.class_names import parse_class_map
    from export.folder import export_folder
    from export.int8 import add_int8
    from fedaoi.backbone import fetch_for
    from fedaoi.label_sums import inherited_sums
    from models.evaluation.training_pictures import read_training_pictures, write_training_pictures
    from models.folder import GOLDEN_ONNX
    from models.networks.starting_point import open_start

    renames = parse_class_map(class_map or ())
    start, sums = open_start(source, renames), inherited_sums(source, renames)
    fetch_for(start.architecture)
    framing = start.framing.at_fixed_scale() if scale else start.framing
    dataset = data and load_dataset(
        data,
        split=split,
        purpose=Purpose.TRAINING,
        with_golden=with_golden,
        class_map=class_map,
        known_classes=start.classes,
    )
    metrics = start.manifest.metrics if start.manifest else {}
    seen = read_training_pictures(source)
    folder = export_folder(
        start.weights,
        out,
        architecture=start.architecture,
        classes=start.classes,
        scale=scale or start.scale,
        framing=framing,
        thresholds=start.thresholds,
        parent=start.manifest.parent if start.manifest else None,
        metrics={key: value for key, value in metrics.items() if key != "int8"},
        golden_graph=start.manifest is None or GOLDEN_ONNX in start.manifest.hashes,
        sums=sums,
    )
    write_training_pictures(out, seen)
    print(f"Model {folder.manifest.id} is in {out}; its ONNX matches PyTorch")
    print(printable(f"It is a {start.architecture}, and finds {', '.join(start.classes)}"))
    if side := framing.longest_side:
        print(
            f"Each picture is fitted to {side} px, the size that it was trained at. If it learnt "
            "from tiles of larger pictures, give --scale: the factor that its tiles were resized by"
        )
    if dataset:
        print(add_int8(folder, dataset.samples).reason)
