"""Joining entries to their images. Whatever does not join up becomes a problem, by name."""

import base64
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from boards.boxes import Boxes, iou
from boards.class_names import ClassMatcher
from boards.errors import DataError
from boards.formats import limits, names, readers
from boards.formats.entries import Entry, Mark, ParseError
from boards.formats.listing.archive import scratch_folder
from boards.formats.listing.tree import FileTree
from boards.formats.matching.clean_boards import check_tags, says_good, says_looked_at
from boards.formats.matching.fitting import Fitted, ImageShape, fit
from boards.formats.matching.image_header import checked_size, orientation
from boards.formats.matching.image_index import Ambiguous, ImageIndex
from boards.formats.matching.resizing import SizeCheck

DROPPED_BY_MAP = "left out by the class map"

_DELETED = "are marked as deleted, and are left out"
_SAME_BOX_PX = 1.5
_SAME_DEFECT_IOU = 0.5


@dataclass(frozen=True, slots=True)
class JoinedImage:
    """An image with its boxes, and where they come from."""

    path: Path
    size_wh: tuple[int, int]
    boxes: Boxes
    format: str
    file: str
    where: str
    split: str
    tags: tuple[str, ...]
    confirmed: bool
    """Whether its labels show that a person has looked at it."""


class LabelJoiner:
    """Joins a set's entries to their images. An image that loses any mark is left out whole."""

    def __init__(
        self, tree: FileTree, index: ImageIndex, matcher: ClassMatcher, accept_predictions: bool
    ) -> None:
        self._tree = tree
        self._accept_predictions = accept_predictions
        self._index = index
        self._matcher = matcher
        self._rank = {reader.name: rank for rank, reader in enumerate(readers.READERS)}
        self._left_out: set[str] = set()
        self._caveats: dict[str, list[str]] = defaultdict(list)
        self.joined: dict[str, JoinedImage] = {}
        self.absent: dict[str, JoinedImage] = {}
        """Labels whose image is missing, but whose file gives its size."""
        self.absences: list[tuple[str, str]] = []
        """The problem, and the label file, for each missing image."""
        self.claimed: set[str] = set()
        """Images that some entry means, usable or not."""
        self.perhaps_meant: set[str] = set()
        """Images that a label may be for, though it was not certain enough to join them."""
        self.also_in: dict[str, set[str]] = {}
        """The splits of an image that several label files list."""
        self.also_by: dict[str, set[str]] = {}
        """The files of an image that several of them label."""
        self.predicted: dict[str, Entry] = {}
        """By image, the entries that were passed over because a model drew their boxes."""
        self.sizes = SizeCheck()

    @cached_property
    def _scratch(self) -> Path:
        return scratch_folder()

    def add(self, entry: Entry) -> None:
        """Join an entry to its image, or report why not."""
        image = None
        try:
            image = entry.found or self._index.find(entry)
            image = image or self._outside(entry) or self._embedded(entry)
            if image is None:
                self._add_absent(entry)
                return
            self.claimed.add(image)
            if (marks := self._labels(entry, image)) is not None:
                self._keep(self.joined, image, self._join(entry, image, marks))
        except ParseError as error:
            if isinstance(error, Ambiguous):
                self.perhaps_meant.update(error.images)
            place = error.at(self._tree.show(entry.file), entry.where)
            self.leave_out(image, place, entry.file)

    def add_clean(self, image: str) -> None:
        """Take an image that has no label as a clean board."""
        self.add(Entry("", image, (), (), submitted=True, found=image))

    def leave_out(self, image: str | None, problem: str, *files: str) -> None:
        """Drop an image for good, whatever its other labels say."""
        if image:
            self._left_out.add(image)
            earlier = self.joined.pop(image, None) or self.absent.pop(image, None)
            files += (image, earlier.file) if earlier else (image,)
        self._tree.leave_out(f"{problem}; the image is left out", *files)

    def caveats(self) -> list[str]:
        """One note for each kind of field that the boxes carry."""
        return [
            f"{places[0]}: boxes like this one, {len(places):,} in all, {caveat}"
            for caveat, places in self._caveats.items()
        ]

    def _outside(self, entry: Entry) -> str | None:
        """A folder's labels may point at images elsewhere on this machine. A zip's may not."""
        for reference in () if self._tree.zipped else entry.images:
            path = self._tree.root / names.folder_of(entry.file) / names.as_posix(reference)
            try:
                if names.is_image(reference) and path.is_file():
                    return str(path.resolve())
            except (OSError, ValueError):
                continue
        return None

    def _embedded(self, entry: Entry) -> str | None:
        if not entry.embedded:
            return None
        try:
            data = base64.b64decode(entry.embedded)
        except ValueError:
            raise ParseError("its image is missing, and imageData is damaged") from None
        suffix = ".png" if data.startswith(b"\x89PNG") else ".jpg"
        path = self._scratch / str(len(self.claimed)) / (names.stem(entry.images[0]) + suffix)
        path.parent.mkdir()
        path.write_bytes(data)
        return str(path)

    def _add_absent(self, entry: Entry) -> None:
        wanted = next(filter(names.is_image, entry.images), entry.images[0])
        name = names.as_posix(wanted).lstrip("/")
        cause = f"its image {wanted[:200]!r} was not found"
        if namesakes := self._index.namesakes(entry):
            self.perhaps_meant.update(namesakes)
            cause += f" ({namesakes[0]} has its name, but another folder)"
        missing = ParseError(f"{cause}; the labels are left out")
        self.absences.append((missing.at(self._tree.show(entry.file), entry.where), entry.file))
        if (size_wh := entry.stated_wh) and (marks := self._labels(entry, name)) is not None:
            boxes = self._boxes(entry, fit(marks, ImageShape(size_wh)))
            self._keep(self.absent, name, _joined(entry, Path(name), size_wh, boxes, marks))

    def _join(self, entry: Entry, image: str, marks: list[Mark]) -> JoinedImage:
        path = self._tree.root / image
        try:
            size_wh = checked_size(path)
        except DataError as error:
            raise ParseError(str(error).replace(str(path), f"its image {image}")) from None
        turn = orientation(path) if entry.stated_wh == size_wh[::-1] != size_wh else 1
        fitted = self.sizes.fit(image, marks, entry.stated_wh, ImageShape(size_wh, turn))
        return _joined(entry, path, size_wh, self._boxes(entry, fitted), marks)

    def _labels(self, entry: Entry, image: str) -> list[Mark] | None:
        """The entry's marks, or None where they are a model's and no person has accepted them."""
        marks = self._marks(entry)
        if any(mark.predicted for mark in marks) and not (
            self._accept_predictions or _is_reviewed(entry)
        ):
            self.predicted[image] = entry
            return None
        return marks

    def _marks(self, entry: Entry) -> list[Mark]:
        marks = list(islice(entry.marks, limits.BOXES_PER_IMAGE + 1))
        if len(marks) > limits.BOXES_PER_IMAGE:
            raise ParseError(
                f"more than the limit of {limits.BOXES_PER_IMAGE:,} boxes on one image"
            )
        for mark in marks:
            for caveat in (_DELETED,) if mark.deleted else mark.caveats:
                self._caveats[caveat].append(f"{self._tree.show(entry.file)}, {mark.where}")
            if mark.deleted:
                self._tree.report.unused_marks["deleted in the labelling tool"] += 1
        return [mark for mark in marks if not mark.deleted]

    def _boxes(self, entry: Entry, fitted: Fitted) -> Boxes:
        report, labels = self._tree.report, list(map(self._matcher.match, fitted.labels))
        check_tags(entry.tags, list(filter(None, labels)), self._matcher)
        if labels and says_good(entry.tags):
            fitted.mends.append(ParseError("it is said to be good, yet has boxes; they are kept"))
        report.notes += (mend.at(self._tree.show(entry.file), entry.where) for mend in fitted.mends)
        boxes = Boxes.of(fitted.xyxy, labels)
        if dropped := labels.count(""):
            report.unused_marks[DROPPED_BY_MAP] += dropped
            return boxes[[bool(label) for label in labels]]
        return boxes

    def _keep(self, kept: dict[str, JoinedImage], image: str, new: JoinedImage) -> None:
        """Record an image's labels, and compare them with any that it has already.

        Sets often come in two formats at once, so agreeing labels are no problem.
        """
        if image in self._left_out:
            self._tree.report.reasons.setdefault(new.file, f"{image} is left out")
            return
        old = kept.setdefault(image, new)
        if old is new:
            return
        self.also_in.setdefault(image, set()).update(filter(None, (old.split, new.split)))
        used, other = sorted((old, new), key=lambda one: self._rank[one.format])
        if same_boxes(used.boxes, other.boxes):
            kept[image] = replace(used, confirmed=used.confirmed or other.confirmed)
            self.also_by.setdefault(image, set()).add(other.file)
            return
        source = ", ".join(filter(None, (used.file, used.where)))
        problem = ParseError(f"{image} has other boxes in {source}").at(
            self._tree.show(other.file), other.where
        )
        # Labels in two formats are exports of one picture, so the fuller one is kept. Two files of
        # one format may describe different pictures.
        if used.format != other.format and _includes(used.boxes, other.boxes):
            kept[image] = used
            self._tree.leave_out(f"{problem}, so these are left out", other.file)
        else:
            self.leave_out(image, problem, used.file, other.file)


def _is_reviewed(entry: Entry) -> bool:
    return entry.submitted or says_looked_at(entry.tags)


def _joined(
    entry: Entry, path: Path, size_wh: tuple[int, int], boxes: Boxes, marks: list[Mark]
) -> JoinedImage:
    confirmed = _is_reviewed(entry) or bool(marks)
    return JoinedImage(
        path,
        size_wh,
        boxes,
        entry.format,
        entry.file,
        entry.where,
        entry.split,
        entry.tags,
        confirmed,
    )


def _includes(boxes: Boxes, others: Boxes) -> bool:
    """Whether every defect in `others` has a box in `boxes`."""
    return bool((iou(others.xyxy, boxes.xyxy).max(axis=1, initial=0) >= _SAME_DEFECT_IOU).all())


def same_boxes(a: Boxes, b: Boxes) -> bool:
    """Whether both mark the same defects, in any order and to within rounding."""
    if sorted(a.labels) != sorted(b.labels):
        return False
    for label in set(a.labels):
        ours, theirs = (np.sort(one.xyxy[np.equal(one.labels, label)], axis=0) for one in (a, b))
        if np.abs(ours - theirs).max() > _SAME_BOX_PX:
            return False
    return True
