"""Reading labelled boards from a folder, a zip or a label file, in whichever format they are."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from boards.class_names import ClassMatcher
from boards.errors import DataError
from boards.formats import names, readers
from boards.formats.entries import Format, Purpose, ReadReport
from boards.formats.listing.accounting import FileUsage, account_for
from boards.formats.listing.tree import FileTree, open_tree
from boards.formats.matching.goldens import Goldens
from boards.formats.matching.image_index import ImageIndex
from boards.formats.matching.joining import DROPPED_BY_MAP, JoinedImage, LabelJoiner
from boards.formats.matching.leftovers import (
    leave_out_doubtful,
    leave_out_predicted,
    leave_out_unopened,
    settle_unlabelled,
)
from boards.formats.readers import masks
from boards.formats.readers.detection import FormatDetector
from boards.formats.readers.sidecars import is_split_list
from boards.formats.readers.yolo_settings import follow_settings, is_settings
from boards.formats.splits.finding import find_splits
from boards.formats.splits.selection import select_for, select_named
from boards.samples import STARTER_CLASSES, Dataset, Sample

_PROBLEMS_IN_AN_ERROR = 5
_NOT_CLASSES = ("", "background", "ignore")


@dataclass(frozen=True, slots=True)
class Item:
    """A sample, with what checking and converting need to know besides."""

    sample: Sample
    name: str
    """The image's path within the data set."""
    size_wh: tuple[int, int]
    splits: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelledSet:
    """A data set as it was read, with its problems and what became of each file."""

    items: tuple[Item, ...]
    classes: tuple[str, ...]
    """Declared classes in their order, even those without a box, and then the others."""
    formats: tuple[str, ...] = ()
    losses: tuple[str, ...] = ()
    """Problems that cost an image or a box."""
    notes: tuple[str, ...] = ()
    """Problems that were mended, or that only need a look."""
    has_images: bool = True
    account: FileUsage = field(default_factory=FileUsage)
    other_splits: int = 0
    """How many labelled images were passed over, because they are in another split."""

    @property
    def summary(self) -> str:
        """One line on what was read, and how much was not used."""
        clean = sum(not item.sample.boxes.labels for item in self.items)
        used, unused = self.account.files_used, len(self.account.unused_files)
        text = (
            f"Read {' and '.join(self.formats)}: {len(self.items):,} images, of which {clean:,} "
            f"clean, with {self.box_counts.total():,} boxes, from {used:,} of {used + unused:,} "
            "files."
        )
        if self.other_splits:
            text += (
                f" {self.other_splits:,} images of other splits are not used; --split chooses them."
            )
        if marks := sum(self.account.unused_marks.values()):
            text += f" {marks:,} more boxes are left out."
        return text + " `fedaoi data check --all` says why." * bool(unused or marks)

    @property
    def box_counts(self) -> Counter[str]:
        return Counter(label for item in self.items for label in item.sample.boxes.labels)

    @property
    def split_counts(self) -> Counter[str]:
        return Counter(split for item in self.items for split in item.splits)


def read_dataset(
    path: Path,
    *,
    split: Path | None = None,
    purpose: Purpose | None = None,
    with_golden: bool = False,
    class_map: Mapping[str, str] | None = None,
    known_classes: Iterable[str] = STARTER_CLASSES,
    unlabelled_are_clean: bool = False,
) -> Dataset:
    """Samples for training or scoring. No pixels are loaded.

    `split` is a file that lists images, the name of one of the set's own splits, or `all`. Without
    it, `purpose` picks among the set's own splits, and with neither every image is read. Classes
    take the spelling of `known_classes`; any other is kept, and named among the problems.
    `unlabelled_are_clean` takes images with no label, or that seem unopened, as clean boards.
    """
    matcher = ClassMatcher(known_classes, class_map)
    found = read_labelled_set(
        path,
        split=split,
        purpose=purpose,
        matcher=matcher,
        unlabelled_are_clean=unlabelled_are_clean,
    )
    require_images(path, found)
    samples = [item.sample for item in found.items]
    problems = [*found.losses, *found.notes]
    if not with_golden:
        samples = [replace(one, golden=None) if one.golden else one for one in samples]
    elif lacking := [item.name for item in found.items if item.sample.golden is None]:
        if len(lacking) == len(samples):
            raise DataError(
                f"{path}: there are no golden boards; put DESIGN.jpg in a folder golden/, "
                "and start the names of that design's images with DESIGN_"
            )
        problems.append(
            f"{path}: {len(lacking):,} images have no golden board, such as {lacking[0]}"
        )
    counts = found.box_counts
    classes = tuple(name for name in found.classes if counts[name] or name in matcher.known)
    return Dataset(tuple(samples), classes, tuple(problems), found.summary, found.other_splits)


def require_images(path: Path, found: LabelledSet) -> None:
    """Raise `DataError` for labels that came without any of their images."""
    if not found.has_images:
        raise DataError(
            f"{path}: none of the {len(found.items):,} labelled images was found, such as "
            f"{found.items[0].name!r}; put them in the folder that holds the labels"
        )


def read_labelled_set(
    path: Path,
    *,
    split: Path | None = None,
    purpose: Purpose | None = None,
    matcher: ClassMatcher | None = None,
    only: Format | str | None = None,
    unlabelled_are_clean: bool = False,
    accept_predictions: bool = False,
) -> LabelledSet:
    """Like `read_dataset`, but an export that came without any of its images is read too.

    `accept_predictions` takes boxes that a model drew as labels, since a person has checked them.
    """
    matcher = matcher or ClassMatcher()
    tree = follow_settings(open_tree(path, readers.LABEL_SUFFIXES))
    report = tree.report
    pictures = list(filter(names.is_image, tree.files))
    mask_files = masks.find_masks(tree, pictures)
    index = ImageIndex(picture for picture in pictures if picture not in mask_files)
    goldens = Goldens(index.images)
    boards = [image for image in index.images if not goldens.includes(image)]
    detector = FormatDetector(tree, index.images, only)
    joiner = LabelJoiner(tree, index, matcher, accept_predictions)
    for entry in detector.entries():
        joiner.add(entry)
    if mask_files and not (joiner.claimed or joiner.absences or only):
        for entry in masks.read(tree, boards, mask_files):
            joiner.add(entry)
    labels_only = bool(joiner.absent) and not (joiner.claimed or joiner.perhaps_meant)
    joined = joiner.absent if labels_only else joiner.joined
    if labels_only:
        report.notes.append(f"{path}: none of the images was found, such as {next(iter(joined))!r}")
    else:
        for problem, file in joiner.absences:
            tree.leave_out(problem, file)
        leave_out_doubtful(tree, joiner, matcher, detector.unreadable)
    leave_out_predicted(tree, joiner, joined)
    if not unlabelled_are_clean:
        leave_out_unopened(tree, joined)
    if not joined:
        raise DataError(_nothing_usable(path, report.losses))
    if not labels_only:
        settle_unlabelled(tree, joiner, boards, matcher, detector.unreadable, unlabelled_are_clean)

    splits, split_lists = find_splits(tree, index, detector.settings.used)
    if is_settings(tree.scope) and not splits.keys().isdisjoint(joined):
        if others := [name for name in joined if name not in splits]:
            report.losses.append(
                f"{path}: {len(others):,} labelled images are in none of its splits and are left "
                f"out, such as {others[0]}; to use them, name the folder instead"
            )
        joined = {name: one for name, one in joined.items() if name in splits}
    items = [
        _item(name, one, splits.get(name) or joiner.also_in.get(name), tree, goldens)
        for name, one in sorted(joined.items())
    ]
    classes = _classes(report, matcher, items)
    wanted = _wanted(items, split, purpose, path, report)
    items = [item for item in items if item.name in wanted]
    chosen = {item.name: joined[item.name] for item in items}
    for name in joiner.joined.keys() - chosen.keys():
        report.reasons |= dict.fromkeys((name, joiner.joined[name].file), "in another split")
    used = {*split_lists, *(one.file for one in detector.settings.used)}
    for name, one in chosen.items():
        used.update((name, one.file), joiner.also_by.get(name, ()), report.parts_of.get(name, ()))
    for golden in {item.sample.golden for item in items} - {None}:
        used.add(Path(str(golden)).relative_to(tree.root).as_posix())
    found = LabelledSet(
        tuple(items),
        classes,
        tuple(sorted({one.format for one in chosen.values()} - {""})),
        has_images=not labels_only,
        account=account_for(tree, used, mask_files),
        other_splits=len(joined) - len(items),
    )
    notes = [
        *_class_notes(path, found, matcher),
        *joiner.caveats(),
        *report.notes,
    ]
    return replace(found, losses=tuple(report.losses), notes=tuple(dict.fromkeys(notes)))


def _item(
    name: str, one: JoinedImage, splits: set[str] | None, tree: FileTree, goldens: Goldens
) -> Item:
    group, golden = goldens.of(name)
    sample = Sample(one.path, one.boxes, tree.root / golden if golden else None, group)
    split = one.split or names.split_of_folder(names.folder_of(name))
    return Item(sample, name, one.size_wh, tuple(sorted(splits or filter(None, [split]))))


def _wanted(
    items: list[Item], split: Path | None, purpose: Purpose | None, path: Path, report: ReadReport
) -> set[str]:
    splits = {item.name: item.splits for item in items}
    if split is not None:
        return select_named(splits, split, report)
    return select_for(splits, purpose, path, report) if purpose else set(splits)


def _nothing_usable(path: Path, losses: list[str]) -> str:
    if not losses and is_settings(path.name):
        return f"{path}: its images and labels are neither where it says nor in its own folder"
    if not losses and is_split_list(path.name):
        return f"{path}: this lists images; name the data set's folder, and give this as --split"
    if not losses:
        return (
            f"{path}: no labels were found; name the folder that holds both the images and their "
            "labels, as YOLO, Pascal VOC, COCO, CVAT, Label Studio, LabelMe, DeepPCB, CSV or masks"
        )
    shown = losses[:_PROBLEMS_IN_AN_ERROR]
    if len(losses) > len(shown):
        shown.append(f"and {len(losses) - len(shown):,} more")
    return "\n  ".join([f"{path}: no labelled image can be used", *shown])


def _classes(report: ReadReport, matcher: ClassMatcher, items: list[Item]) -> tuple[str, ...]:
    used = {label for item in items for label in item.sample.boxes.labels}
    declared = [name for name in map(matcher.match, report.classes) if name not in _NOT_CLASSES]
    known = [name for name in matcher.known if name in used]
    return tuple(dict.fromkeys([*declared, *known, *sorted(used)]))


def _class_notes(path: Path, found: LabelledSet, matcher: ClassMatcher) -> list[str]:
    notes = [f"{path}: the class map's {old!r} matches no class" for old in matcher.unused_rules()]
    if dropped := found.account.unused_marks.get(DROPPED_BY_MAP):
        notes.append(f"{path}: {dropped:,} boxes are left out, as the class map asks")
    unknown = [
        f"{name} ({count:,})"
        for name, count in found.box_counts.items()
        if name not in matcher.known
    ]
    if unknown:
        notes.append(
            f"{path}: classes unknown to the model: "
            f"{', '.join(sorted(unknown))}; to rename one, use --class-map OLD=NEW"
        )
    return notes
