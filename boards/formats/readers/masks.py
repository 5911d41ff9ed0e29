"""Defect masks: telling them from photographs, and reading them where a set has no other labels.

A mask is black where the board is sound. Each connected patch of it becomes a box.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from boards.errors import DataError
from boards.formats import names
from boards.formats.entries import Entry, Mark, ParseError
from boards.formats.listing.tree import FileTree
from boards.formats.verdict_words import usual_meaning
from boards.images import Image, image_size, read_image, size_of

FORMAT = "masks"
FOLDERS = frozenset(
    {"ground_truth", "groundtruth", "gt", "mask", "masks", "segmentation", "segmentations"}
    | {"segmentationclass", "segmentationobject"}
)
UNNAMED_CLASS = "defect"

_ENDING = re.compile(r"[_.-](mask|gt|label|seg)(_\d+)?$")
_ROLES = FOLDERS | names.LABEL_FOLDERS | names.IMAGE_FOLDERS
_FEW_LEVELS = 8
_SAMPLES = 5
_JPEG_NOISE = 32


def find_masks(tree: FileTree, images: Sequence[str]) -> set[str]:
    """The images that are named like masks and look like them. One is decoded in each folder."""

    @cache
    def in_mask_folder(folder: str) -> bool:
        return not (FOLDERS | names.LABEL_FOLDERS).isdisjoint(folder.lower().split("/"))

    named = [one for one in images if _has_ending(one) or in_mask_folder(names.folder_of(one))]
    groups = by_folder_and_ending(named)
    return {image for group in groups if is_mask(tree.root / group[0]) for image in group}


def by_folder_and_ending(images: Sequence[str]) -> list[list[str]]:
    """Group images that are all masks or all photographs, so that few need be decoded."""
    groups = defaultdict(list)
    for image in images:
        groups[names.folder_of(image), names.suffix(image), _has_ending(image)].append(image)
    return list(groups.values())


def look_like_masks(tree: FileTree, group: Sequence[str]) -> bool:
    """Whether a group's first images are masks. Black ones alone may be a camera's dark frames."""
    paths = [tree.root / image for image in group[:_SAMPLES]]
    return all(map(is_mask, paths)) and any(_levels(path).any() for path in paths)


def _has_ending(image: str) -> bool:
    return bool(_ENDING.search(names.stem(image).lower()))


def is_mask(path: Path) -> bool:
    """Whether a picture is black but for patches of one level, or of a few."""
    try:
        levels = _levels(path)
    except DataError:
        return False
    counts = np.bincount(levels.ravel(), minlength=256)
    if counts[0] and np.count_nonzero(counts) <= _FEW_LEVELS:
        return True
    # Resizing or JPEG leaves grey at the edges of the patches, but nowhere else.
    return bool(2 * counts[0] > levels.size and counts[_JPEG_NOISE:-_JPEG_NOISE].sum() < counts[-1])


def _levels(path: Path) -> Image:
    return read_image(path).max(axis=2)


def read(tree: FileTree, photos: Sequence[str], masks: set[str]) -> Iterator[Entry]:
    """An entry for each photograph that has masks, or that lies in a folder of good boards."""
    by_stem = defaultdict(list)
    for photo in photos:
        by_stem[names.fold(names.stem(photo))].append(photo)
    masks_of = defaultdict(list)
    for mask in sorted(masks):
        try:
            masks_of[_photo_of(mask, by_stem)].append(mask)
        except ParseError as error:
            tree.leave_out(f"{error.at(tree.show(mask))}; the mask is left out", mask)
    for photo in photos:
        folder, own = names.own_folder(photo), masks_of.get(photo, [])
        if own or usual_meaning(folder) == "good":
            tags = (folder,) if _names_something(folder) else ()
            marks = (mark for mask in own for mark in _marks(tree, mask, photo))
            yield Entry(FORMAT, own[0] if own else photo, (), marks, tags=tags, found=photo)
            tree.report.parts_of[photo] = own


def _photo_of(mask: str, by_stem: dict[str, list[str]]) -> str:
    """MVTec AD numbers the pictures of every fault from 000, so the folders must agree too."""
    stem = names.fold(names.stem(mask))
    namesakes = by_stem.get(_ENDING.sub("", stem)) or by_stem.get(stem, [])
    wanted, split = _place(mask), names.split_of_folder(names.folder_of(mask))
    found = [
        photo
        for photo in namesakes
        if split in ("", names.split_of_folder(names.folder_of(photo)))
        and (wanted == _place(photo) or (not wanted and len(namesakes) == 1))
    ]
    if len(found) == 1:
        return found[0]
    if len(candidates := found or namesakes) > 1 and (found or not wanted):
        raise ParseError(f"its photograph could be {candidates[0]} or {candidates[1]}")
    raise ParseError("its photograph was not found")


def _place(image: str) -> list[str]:
    return list(filter(_names_something, names.fold(names.folder_of(image)).split("/")))


def _names_something(folder: str) -> bool:
    return bool(folder) and folder.lower() not in _ROLES and not names.split_named(folder)


def _marks(tree: FileTree, mask: str, photo: str) -> Iterator[Mark]:
    try:
        levels, photo_wh = _levels(tree.root / mask), image_size(tree.root / photo)
    except DataError as error:
        raise ParseError(str(error)) from None
    if size_of(levels) != photo_wh:
        sizes = ("x".join(map(str, size)) for size in (size_of(levels), photo_wh))
        raise ParseError("the mask is {} and its photograph {}".format(*sizes))
    used = np.count_nonzero(np.bincount(levels.ravel())[1:])
    marked = (levels > (0 if used < _FEW_LEVELS else levels.max() // 2)).astype(np.uint8)
    if marked.mean() > 0.5 and marked[[0, -1]].all():
        raise ParseError("the mask is mostly white; it should be black where the board is sound")
    folder = names.own_folder(photo)
    named = _names_something(folder) and usual_meaning(folder) == "other"
    several = ("come from a mask with several levels, which are all read as one class",)
    caveats = several if 1 < used < _FEW_LEVELS else ()
    patches = cv2.connectedComponentsWithStats(marked)[2][1:].tolist()
    for index, (x, y, width, height, _) in enumerate(patches, 1):
        corners = x, y, x + width, y + height
        yield Mark(folder if named else UNNAMED_CLASS, corners, f"patch {index}", caveats=caveats)
