"""Joining entries to their images. Whatever does not join up becomes a problem, by name."""

import base64
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from boards.boxes import Boxes
from boards.class_names import ClassMatcher
from boards.errors import DataError
from boards.formats import limits, names
from boards.formats.archive import scratch_folder
from boards.formats.entries import Entry, Fault, Format, Mark
from boards.formats.fitting import Fitted, Frame, fit
from boards.formats.image_header import checked_size, orientation
from boards.formats.image_index import ImageIndex
from boards.formats.tree import Tree

_SAME_BOX_PX = 1.5
_RANK = {kind: rank for rank, kind in enumerate(Format)}


@dataclass(frozen=True, slots=True)
class Joined:
    path: Path
    size_wh: tuple[int, int]
    boxes: Boxes
    format: Format
    file: str
    where: str
    split: str


class Assembly:
    def __init__(self, tree: Tree, index: ImageIndex, matcher: ClassMatcher) -> None:
        self._tree = tree
        self._index = index
        self._matcher = matcher
        self.joined: dict[str, Joined] = {}
        self.absent: dict[str, Joined] = {}
        """Labels whose image is missing, but whose file gives its size."""
        self.absences: list[str] = []
        self.claimed: set[str] = set()
        """Images that some entry means, usable or not."""
        self.also_in: dict[str, set[str]] = {}
        """The splits of an image that several label files list."""
        self.dropped_by_map = 0

    @cached_property
    def _scratch(self) -> Path:
        return scratch_folder()

    def add(self, entry: Entry) -> None:
        try:
            image = self._index.find(entry) or self._outside(entry) or self._embedded(entry)
            if image is None:
                self._add_absent(entry)
                return
            self.claimed.add(image)
            self._keep(self.joined, image, self._join(entry, image))
        except Fault as fault:
            place = fault.at(self._tree.show(entry.file), entry.where)
            self._tree.findings.losses.append(f"{place}; the image is left out")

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
            raise Fault("its image is missing, and imageData is damaged") from None
        suffix = ".png" if data.startswith(b"\x89PNG") else ".jpg"
        path = self._scratch / str(len(self.claimed)) / (names.stem(entry.images[0]) + suffix)
        path.parent.mkdir()
        path.write_bytes(data)
        return str(path)

    def _add_absent(self, entry: Entry) -> None:
        wanted = next(filter(names.is_image, entry.images), entry.images[0])
        name = names.as_posix(wanted).lstrip("/")
        missing = Fault(f"its image {wanted[:200]!r} was not found; the labels are left out")
        self.absences.append(missing.at(self._tree.show(entry.file), entry.where))
        if entry.stated_wh:
            boxes = self._boxes(entry, fit(_marks(entry), Frame(entry.stated_wh)))
            self._keep(self.absent, name, _joined(entry, Path(name), entry.stated_wh, boxes))

    def _join(self, entry: Entry, image: str) -> Joined:
        path = self._tree.root / image
        try:
            size_wh = checked_size(path)
        except DataError as error:
            raise Fault(str(error).replace(str(path), f"its image {image}")) from None
        marks = _marks(entry)
        if entry.stated_wh in (None, size_wh) or all(mark.relative for mark in marks):
            fitted = fit(marks, Frame(size_wh))
        else:
            fitted = self._fit_despite_size(entry, marks, path, size_wh)
        return _joined(entry, path, size_wh, self._boxes(entry, fitted))

    def _fit_despite_size(
        self, entry: Entry, marks: list[Mark], path: Path, size_wh: tuple[int, int]
    ) -> Fitted:
        stated = "x".join(map(str, entry.stated_wh or ()))
        sizes = f"it gives the size {stated}, but {path.name} is {size_wh[0]}x{size_wh[1]}"
        turn = orientation(path) if entry.stated_wh == size_wh[::-1] else 1
        try:
            fitted = fit(marks, Frame(size_wh, turn))
        except Fault as fault:
            raise Fault(f"{fault.cause} ({sizes}; was it resized?)", fault.where) from None
        mend = "are turned as its EXIF data says" if turn >= 5 else "are taken as its pixels"
        fitted.mends.insert(0, Fault(f"{sizes}; the boxes {mend}"))
        return fitted

    def _boxes(self, entry: Entry, fitted: Fitted) -> Boxes:
        findings = self._tree.findings
        for faults, problems in ((fitted.mends, findings.notes), (fitted.losses, findings.losses)):
            problems.extend(fault.at(self._tree.show(entry.file), entry.where) for fault in faults)
        boxes = Boxes.of(fitted.xyxy, map(self._matcher.match, fitted.labels))
        if dropped := boxes.labels.count(""):
            self.dropped_by_map += dropped
            return boxes[[bool(label) for label in boxes.labels]]
        return boxes

    def _keep(self, kept: dict[str, Joined], image: str, new: Joined) -> None:
        """Sets often come in two formats at once, so agreeing labels are no problem."""
        old = kept.setdefault(image, new)
        if old is new:
            return
        self.also_in.setdefault(image, set()).update(filter(None, (old.split, new.split)))
        used, other = sorted((old, new), key=lambda one: _RANK[one.format])
        kept[image] = used
        if not _same(used.boxes, other.boxes):
            source = ", ".join(filter(None, (used.file, used.where)))
            fault = Fault(f"{image} has other boxes in {source}, so these are left out")
            self._tree.findings.losses.append(fault.at(self._tree.show(other.file), other.where))


def _joined(entry: Entry, path: Path, size_wh: tuple[int, int], boxes: Boxes) -> Joined:
    return Joined(path, size_wh, boxes, entry.format, entry.file, entry.where, entry.split)


def _marks(entry: Entry) -> list[Mark]:
    marks = list(islice(entry.marks, limits.BOXES_PER_IMAGE + 1))
    if len(marks) > limits.BOXES_PER_IMAGE:
        raise Fault(f"more than the limit of {limits.BOXES_PER_IMAGE:,} boxes on one image")
    return marks


def _same(a: Boxes, b: Boxes) -> bool:
    """Sorting each coordinate by itself ignores the boxes' order and survives rounding."""
    if sorted(a.labels) != sorted(b.labels):
        return False
    for label in set(a.labels):
        ours, theirs = (np.sort(one.xyxy[np.equal(one.labels, label)], axis=0) for one in (a, b))
        if np.abs(ours - theirs).max() > _SAME_BOX_PX:
            return False
    return True
