"""Finding the image that a label file means, in constant time, from any machine's path."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from boards.formats import names
from boards.formats.entries import Entry, ParseError
from boards.formats.matching.lots import is_another_lot, lot_names

_MOST_CANDIDATES = 16


def _key(name: str) -> str:
    return names.fold(names.without_image_suffix(name))


def _partner_key(name: str) -> tuple[str, str]:
    return names.shared_folder(names.folder_of(name)), names.fold(names.stem(name))


def _tails(name: str) -> list[str]:
    """`a/b/c`, `b/c`, `c`."""
    parts = _key(name).split("/")[-6:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


class Ambiguous(ParseError):
    """Several images fit a label equally well."""

    def __init__(self, images: Sequence[str]) -> None:
        first, second = images[:2]
        super().__init__(f"its image could be {first} or {second}; rename one or give its path")
        self.images = images[:_MOST_CANDIDATES]


class ImageIndex:
    """A set's images, by the names that labels may give them."""

    def __init__(self, images: Iterable[str]) -> None:
        self.images = list(images)
        self._by_partner: dict[tuple[str, str], list[str]] = defaultdict(list)
        for image in self.images:
            self._by_partner[_partner_key(image)].append(image)

    @cached_property
    def _by_tail(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for image in self.images:
            if not names.is_golden(image):
                for tail in _tails(image):
                    index[tail].append(image)
        return index

    @cached_property
    def _lots(self) -> frozenset[str]:
        folders = set(map(names.folder_of, self.images))
        return frozenset().union(*(lot_names(folder.rpartition("/")[2]) for folder in folders))

    def find(self, entry: Entry) -> str | None:
        """The image that an entry means, or None. Raises `Ambiguous`.

        It looks where the entry says, and then anywhere but in another lot.
        """
        references = _references(entry)
        for reference in references:
            if found := self._beside(reference, entry.file, entry.split):
                return _choose(found, references, entry.split)
        for reference in references:
            found = self._anywhere(reference, entry.split)
            if len(found) <= _MOST_CANDIDATES:
                found = [
                    image
                    for image in found
                    if not is_another_lot(image, references, entry.file, self._lots)
                ]
            if found:
                return _choose(found, references, entry.split)
        return None

    def namesakes(self, entry: Entry) -> Sequence[str]:
        """Some images that have the name that the entry gives, wherever they are."""
        found = (self._anywhere(reference, "") for reference in _references(entry))
        return next(filter(None, found), [])[:_MOST_CANDIDATES]

    def matching(self, reference: str, file: str = "", split: str = "") -> Sequence[str]:
        """Every image that a line of a list could mean."""
        reference = names.as_posix(reference)
        found = self._beside(reference, file, split) if "/" in reference else []
        return found or self._anywhere(reference, "")

    def _beside(self, reference: str, file: str, split: str) -> list[str]:
        """Relative to the label file or a folder above, taking `labels` for `images`."""
        for folder in names.folders_above(file):
            for start in (posixpath.join(folder, split), folder) if split else (folder,):
                path = posixpath.normpath(posixpath.join(start, reference))
                if found := self._by_partner.get(_partner_key(path)):
                    exact = [image for image in found if _key(image) == _key(path)]
                    return exact or found
            if "/" not in reference:
                # Further up, an image of this bare name is more likely another one.
                break
        return []

    def _anywhere(self, reference: str, split: str) -> list[str]:
        """By the longest end of the path that any image shares, but never in another split."""
        for tail in _tails(reference):
            found = self._by_tail.get(tail, [])
            if split and len(found) <= _MOST_CANDIDATES:
                found = [image for image in found if _split(image) in ("", split)]
            if found:
                return found
        return []


def _references(entry: Entry) -> list[str]:
    return [names.as_posix(reference) for reference in entry.images if reference]


def _split(image: str) -> str:
    return names.split_of_folder(names.folder_of(image))


def _choose(found: list[str], references: list[str], split: str) -> str:
    if 1 < len(found) <= _MOST_CANDIDATES:
        files = [posixpath.basename(reference) for reference in references]
        preferences: tuple[Callable[[str], bool], ...] = (
            lambda image: bool(split) and _split(image) == split,
            lambda image: names.stem(image) in map(names.stem, files),
            lambda image: posixpath.basename(image) in files,
            lambda image: names.fold(posixpath.basename(image)) in map(names.fold, files),
        )
        for preferred in preferences:
            found = list(filter(preferred, found)) or found
    if len(found) > 1:
        raise Ambiguous(found)
    return found[0]
