"""Boards that are known to be good or defective, from labels, from sorted folders, or both."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from boards.boxes import Boxes
from boards.class_names import ClassMatcher
from boards.dataset import LabelledSet, read_labelled_set, require_images
from boards.errors import DataError
from boards.formats import names
from boards.formats.entries import Purpose
from boards.formats.readers import masks
from boards.samples import STARTER_CLASSES, Sample
from boards.sorted_folders import FolderNames, NotSorted, SortedSet, read_sorted_folders


@dataclass(frozen=True, eq=False)
class KnownBoard:
    """A picture of a board, and the truth about it."""

    image: Path
    name: str
    """How reports refer to it."""
    faults: tuple[str, ...] = ()
    """Each kind of fault that it has, once. A good board has none."""
    boxes: Boxes = field(default_factory=Boxes.of)
    mask: Path | None = None
    """A picture that is white where the fault is."""
    serial: str = ""
    """Pictures with the same serial and the same faults show one board."""

    @classmethod
    def from_sample(cls, sample: Sample, name: str, serial: str = "") -> "KnownBoard":
        """A labelled board, which is good if it has no box."""
        faults = tuple(sorted(set(sample.boxes.labels)))
        return cls(sample.image, name, faults, sample.boxes, serial=serial)

    @property
    def is_good(self) -> bool:
        """Whether it has no fault."""
        return not self.faults


@dataclass(frozen=True, eq=False)
class KnownBoards:
    """The boards of one data set."""

    boards: tuple[KnownBoard, ...]
    notes: tuple[str, ...] = ()
    """How the set was understood."""
    problems: tuple[str, ...] = ()
    """What could not be used, each naming its file and cause."""


def read_known_boards(
    path: Path,
    *,
    split: Path | None = None,
    folder_names: FolderNames | None = None,
    skip: Collection[Path] = (),
    class_map: Mapping[str, str] | None = None,
    known_classes: Iterable[str] = STARTER_CLASSES,
    unlabelled_are_clean: bool = False,
) -> KnownBoards:
    """Read a labelled set, or pictures that are sorted into folders. No pixels are loaded.

    `skip` names files and folders that need not be sorted, such as the golden board's.
    """
    folder_names = folder_names or FolderNames()
    try:
        labelled = read_labelled_set(
            path,
            split=split,
            purpose=Purpose.SCORING,
            matcher=ClassMatcher(known_classes, class_map),
            unlabelled_are_clean=unlabelled_are_clean,
        )
        require_images(path, labelled)
    except DataError as no_labels:
        try:
            return _from_folders(read_sorted_folders(path, folder_names, split, skip))
        except NotSorted as not_sorted:
            raise (no_labels if not_sorted.has_label_files else not_sorted) from None
    try:
        folders = read_sorted_folders(path, folder_names, split, skip)
    except NotSorted:
        return _from_labels(labelled, folder_names)
    if folders.by_own_name:
        return _from_labels(labelled, folder_names)
    if labelled.formats == (masks.FORMAT,):
        return _from_folders(folders)
    return _from_both(labelled, folders)


def _from_folders(folders: SortedSet) -> KnownBoards:
    boards = (
        KnownBoard(one.path, one.name, (one.fault,) if one.fault else (), mask=one.mask)
        for one in folders.pictures
    )
    notes = (*folders.notes, *filter(None, [folders.other_files]))
    return KnownBoards(tuple(boards), notes, folders.problems)


def _from_labels(labelled: LabelledSet, folder_names: FolderNames) -> KnownBoards:
    boards, problems = [], [*labelled.losses, *labelled.notes]
    for item in labelled.items:
        board = KnownBoard.from_sample(item.sample, item.name)
        folder = names.folder_of(item.name).rpartition("/")[2]
        if folder_names.meaning(folder) == ("bad" if board.is_good else "good"):
            problems.append(_disagreement(board))
        else:
            boards.append(board)
    note = "Read as a labelled set: a board with no box is good."
    return KnownBoards(tuple(boards), (labelled.summary, note), tuple(problems))


def _from_both(labelled: LabelledSet, folders: SortedSet) -> KnownBoards:
    """Folders tell good from defective, since often only the defective boards are labelled."""
    labels = {item.name: KnownBoard.from_sample(item.sample, item.name) for item in labelled.items}
    boards, problems = [], list(folders.problems)
    for board in _from_folders(folders).boards:
        label = labels.get(board.name, board)
        if label.is_good != board.is_good:
            problems.append(_disagreement(label))
        else:
            boards.append(replace(board, faults=label.faults, boxes=label.boxes))
    note = "Where a defective board has labels, they name its faults."
    return KnownBoards(tuple(boards), (labelled.summary, *folders.notes, note), tuple(problems))


def _disagreement(label: KnownBoard) -> str:
    said = "no defect" if label.is_good else ", ".join(label.faults)
    return f"{label.name}: its label says {said} and its folder does not, so it is left out"
