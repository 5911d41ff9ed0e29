"""`fedaoi train --classifier-only`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from boards.class_names import ClassMatcher, parse_class_map
from boards.errors import DataError
from boards.fault_folders import read_fault_folders
from boards.formats.entries import Purpose
from boards.samples import Sample
from boards.sorted_folders import NotSorted, SortedSet
from export.classifier import backbone_graph, with_classifier
from fedaoi.backbone import find_or_fetch
from fedaoi.commands.data_options import load_dataset, printable, report_problems, with_progress
from fedaoi.commands.golden_option import recipe_for
from fileio.hashing import file_hash
from models.classifier import Examples, FeatureExtractor, Sums
from models.classifier.leave_one_out import names_when_left_out
from models.classifier.storage import read_sums
from models.evaluation.training_pictures import read_training_pictures, write_training_pictures
from models.examples import examples_of
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector, Recipe


def train_classifier(
    data: Path,
    out: Path,
    source: str | None,
    golden: Path | None,
    scale: float | None,
    threads: int | None,
    split: Path | None,
    with_golden: bool,
    class_map: Sequence[str] | None,
) -> None:
    """Add the faults in `data` to the sums of the `source` model, and write that to `out`."""
    model = ModelFolder.open(source or STARTER)
    manifest, earlier = model.manifest, read_sums(model)
    recipe = recipe_for(golden, model, scale=scale, threads=threads)
    problems: list[str] = []
    try:
        samples = load_dataset(
            data,
            split=split,
            purpose=Purpose.TRAINING,
            with_golden=with_golden,
            class_map=class_map,
            known_classes=manifest.names,
        ).samples
        if not any(sample.boxes for sample in samples):
            raise DataError(f"{data}: has no labelled defect to learn from")
    except DataError as no_labels:
        try:
            folders = read_fault_folders(data, split, [golden] if golden else [])
        except NotSorted as not_sorted:
            raise (no_labels if not_sorted.has_label_files else not_sorted) from None
        if not golden:
            raise DataError(
                f"{data}: has no boxes, so --golden is needed to find where the faults are"
            ) from None
        problems += folders.problems
        matcher = ClassMatcher(manifest.names, parse_class_map(class_map or ()))
        samples = tuple(_own_calls(folders, matcher, Inspector(model, threads), recipe, problems))

    graph = backbone_graph(model, None if earlier.names else find_or_fetch())
    steps = with_progress(samples, "Learning", len(samples))
    own_goldens = with_golden and not golden
    extractor = FeatureExtractor(graph, threads)
    examples = Examples.join(
        examples_of(steps, manifest.scale_for, extractor, None if own_goldens else recipe, problems)
    )
    report_problems(problems)
    if not len(examples):
        raise DataError(f"{data}: has no named fault to learn from")
    sums = earlier + Sums.of(examples)
    seen = read_training_pictures(model.path) | {file_hash(sample.image) for sample in samples}
    print(f"Model {with_classifier(model, sums, out, graph).manifest.id} is in {out}")
    write_training_pictures(out, seen)
    _print_scores(sums, examples)


def _own_calls(
    folders: SortedSet,
    matcher: ClassMatcher,
    inspector: Inspector,
    recipe: Recipe,
    problems: list[str],
) -> Iterator[Sample]:
    """Each faulty board with its strongest call, which takes the name of its folder."""
    for picture in folders.pictures:
        if not picture.fault or not (name := matcher.match(picture.fault)):
            continue
        result = inspector.inspect_file(picture.path, recipe)
        if calls := result.defects:
            strongest = calls[[int(calls.confidence.argmax())]]
            yield Sample(picture.path, replace(strongest, labels=(name,)))
        else:
            cause = result.reason or "it passes, so its fault needs a box"
            problems.append(f"{picture.name} is left out: {cause}")


def _print_scores(sums: Sums, examples: Examples) -> None:
    given = Counter(zip(examples.labels, names_when_left_out(sums, examples), strict=True))
    for name, count in sorted(Counter(examples.labels).items()):
        right, unknown = given[name, name], given[name, None]
        print(
            f"{printable(name)}: {count} learnt. When each is left out, {right} get this name, "
            f"{count - right - unknown} another and {unknown} none"
        )
