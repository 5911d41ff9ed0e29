"""Whether an image with the right name is the right image. Cameras reuse names in every lot."""

import re
from collections.abc import Iterable
from functools import lru_cache

from boards.formats import names

# Words that tell what a folder holds, and not which boards.
_ROLES = names.LABEL_FOLDERS | names.IMAGE_FOLDERS | {"photos", "pictures", "pics", "files"}
_ROLES |= {"xml", "json", "txt", "csv", "jpg", "jpeg", "png", "bmp", "yolo", "voc", "coco"}
_ROLES |= {"data", "dataset", "export", "obj", "raw", "default", "all"}
_UPLOADS = re.compile(r"(^|/)upload/\d+$")
_ABSOLUTE = re.compile(r"/|[a-z0-9]+:|\.\.", re.IGNORECASE)


@lru_cache(maxsize=4096)
def lot_names(folder: str) -> frozenset[str]:
    """The parts of a path that may tell one lot from another: `lot1` in `lot1_images/train`."""
    parts = (
        "_".join(
            word
            for word in re.findall(r"[^\W_]+", part)
            if word not in _ROLES and not names.split_named(word)
        )
        for part in _UPLOADS.sub("", names.fold(folder)).split("/")
    )
    return frozenset(filter(None, parts))


def is_another_lot(
    image: str, references: Iterable[str], file: str, lots_with_images: frozenset[str]
) -> bool:
    """Whether the folders speak against `image` being the one that the label `file` means."""
    folder, label_folder = names.folder_of(image), names.folder_of(file)
    stated = [at for at in map(names.folder_of, references) if at]
    own = lot_names(folder)
    for meant in (*stated, label_folder):
        wanted = lot_names(meant) - own
        found = own - lot_names(meant) - lot_names(label_folder)
        if own & lot_names(names.own_folder(f"{meant}/")) and not _clash(wanted, found):
            continue
        if meant != label_folder:
            # An absolute path may name folders that were never copied from another machine.
            in_the_set = not _ABSOLUTE.match(meant)
        elif any(own & lot_names(at) for at in stated):
            continue
        else:
            in_the_set = names.own_folder(meant).lower() in names.LABEL_FOLDERS
        if wanted and (
            not wanted.isdisjoint(lots_with_images)
            or (found and in_the_set)
            or _clash(wanted, found)
        ):
            return True
    return False


def _clash(wanted: frozenset[str], found: frozenset[str]) -> bool:
    return any(_alike(one, other) for one in wanted for other in found)


def _alike(one: str, other: str) -> bool:
    """As `lot1` and `lot2` are, or `line_a` and `line_b`, or two dates."""
    stems = (re.sub(r"\d+|(?<=...)[a-z]$", "", name) for name in (one, other))
    first_words = (name.partition("_")[0] for name in (one, other))
    sides = {one, other} in ({"top", "bottom"}, {"front", "back"})
    return sides or len(set(stems)) == 1 or len(set(first_words)) == 1
