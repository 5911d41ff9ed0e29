"""`fedaoi train`."""

from pathlib import Path
from typing import Annotated

import typer

from boards.errors import DataError
from boards.formats.entries import Purpose
from fedaoi.commands.data_options import (
    ClassMap,
    Data,
    Split,
    UnlabelledAreClean,
    WithGolden,
    load_dataset,
    report_problems,
)
from fedaoi.commands.golden_option import GoldenOption
from fedaoi.commands.model_options import Out, Scale, Threads, positive
from models.networks.architectures import OFFERED


def train(
    data: Data,
    out: Out,
    split: Split = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="M",
            help="A model folder, an ultralytics .pt that you trust, or `scratch`. "
            "Default: the starter model.",
        ),
    ] = None,
    arch: Annotated[
        str | None, typer.Option(help=f"`auto` picks what suits the labels. Or name {OFFERED}.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(callback=positive, help="Time to train for. Default: 10.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Steps, in place of minutes.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    scale: Scale = None,
    learning_rate: Annotated[float | None, typer.Option(callback=positive)] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
    threads: Threads = None,
    int8: Annotated[bool, typer.Option(help="Add INT8 where it is faster and as good.")] = True,
    rehearse: Annotated[bool, typer.Option(help="Mix in some synthetic boards.")] = True,
    classifier_only: Annotated[
        bool,
        typer.Option(
            "--classifier-only",
            help="Only learn the faults' names, in seconds. DATA may have a folder for each fault.",
        ),
    ] = False,
    golden: GoldenOption = None,
    with_golden: WithGolden = False,
    class_map: ClassMap = None,
    unlabelled_are_clean: UnlabelledAreClean = False,
) -> None:
    """Train a model on labelled boards. If interrupted, the same command resumes."""
    from boards.boxes import Boxes
    from boards.samples import STARTER_CLASSES
    from export.target import check_target

    if minutes and steps:
        raise typer.BadParameter("give --minutes or --steps, not both")
    if arch == "auto" and source not in (None, "scratch"):
        raise typer.BadParameter("--from settles the architecture; leave out --arch auto")
    if golden and not classifier_only:
        raise typer.BadParameter("--golden needs --classifier-only; a detector takes --with-golden")
    check_target(out)
    if classifier_only:
        from fedaoi.commands.train_classifier import train_classifier

        if arch or minutes or steps or learning_rate:
            raise typer.BadParameter(
                "--classifier-only takes no --arch, --minutes, --steps or --learning-rate"
            )
        train_classifier(data, out, source, golden, scale, threads, split, with_golden, class_map)
        return

    from fedaoi.model_choice import AUTO, suited_start
    from fedaoi.model_making import make_model
    from fileio.hashing import file_hash
    from models.evaluation.training_pictures import read_training_pictures, write_training_pictures
    from models.networks.starting_point import choose_start
    from models.runtimes import usable_cores
    from models.training.reserved import without_reserved
    from models.training.run import TrainingSettings
    from models.training.trainer import torch_device, use_threads

    torch_device(device)
    use_threads(threads or min(usable_cores(), 8))
    start = choose_start(source, None if arch == AUTO else arch)
    known = start.classes if start else STARTER_CLASSES
    given = load_dataset(
        data,
        split=split,
        purpose=Purpose.TRAINING,
        with_golden=with_golden,
        class_map=class_map,
        known_classes=known,
        unlabelled_are_clean=unlabelled_are_clean,
    )
    dataset = without_reserved(given, known)
    report_problems(dataset.problems[len(given.problems) :])
    boxes = Boxes.join([sample.boxes for sample in dataset.samples])
    if not boxes:
        raise DataError(f"{data}: has no labelled defect to learn from")
    labelled = {*dataset.classes, *boxes.labels}
    classes = [name for name in known if name in labelled] + sorted(labelled - set(known))
    chosen = suited_start(start, arch, classes, dataset.samples, scale, seed)
    if chosen.trained and (dropped := [name for name in known if name not in labelled]):
        report_problems([f"{data} has no {', '.join(dropped)}: the new model will not find those"])
    settings = TrainingSettings(
        chosen.scale,
        minutes or TrainingSettings.minutes,
        steps,
        seed,
        learning_rate,
        device,
        rehearse,
    )
    seen = {file_hash(sample.image) for sample in dataset.samples}
    if parent := Path(source) if source and chosen.trained else None:
        seen |= read_training_pictures(parent)
    manifest = make_model(chosen, dataset.samples, settings, out, int8, parent).manifest
    write_training_pictures(out, seen)
    print(f"Model {manifest.id} is in {out}")
    if scores := manifest.metrics.get("validation"):
        print(
            f"On {scores['boards']} validation boards, which also set its thresholds: "
            f"mAP50 {scores['map50']:.3f}, "
            f"precision {scores['precision']:.3f}, recall {scores['recall']:.3f}"
        )
