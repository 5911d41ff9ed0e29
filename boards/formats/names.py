"""What the names of files and folders tell: their kind, their split and their partner."""

import posixpath
import re
import unicodedata
from functools import lru_cache

from boards.picture_files import is_system_name
from boards.picture_formats import IMAGE_SUFFIXES

LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "ann", "xmls"})
IMAGE_FOLDERS = frozenset({"images", "image", "imgs", "img", "jpegimages"})
GOLDEN_FOLDERS = frozenset({"golden", "pcb_used"})
TESTED, TEMPLATE = "_test", "_temp"
"""How the names of a DeepPCB board and of its golden board end."""

_IMAGE_ENDINGS = tuple(IMAGE_SUFFIXES)
_SPLITS = {
    "train": "train",
    "training": "train",
    "trainval": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


def fold(name: str) -> str:
    """A name as Windows and macOS compare it."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).lower()


def suffix(name: str) -> str:
    _, dot, ending = name.rpartition("/")[2].rpartition(".")
    return f".{ending.lower()}" if dot else ""


def is_image(name: str) -> bool:
    return name.lower().endswith(_IMAGE_ENDINGS)


def without_image_suffix(name: str) -> str:
    return name.rpartition(".")[0] if is_image(name) else name


def stem(name: str) -> str:
    """An image's name without folders and suffix. The name may lack either already."""
    return without_image_suffix(name.rpartition("/")[2])


def folder_of(name: str) -> str:
    return name.rpartition("/")[0]


def own_folder(name: str) -> str:
    """The name of the folder that a file is directly in."""
    return folder_of(name).rpartition("/")[2]


def folders_above(name: str) -> list[str]:
    """The folders from a file's own up to the root, which is the empty string."""
    folders = [folder_of(name)]
    while folders[-1]:
        folders.append(folder_of(folders[-1]))
    return folders


def is_stray(name: str) -> bool:
    """Whether a path is something that an operating system or an editor left behind."""
    return any(part != "." and is_system_name(part) for part in name.split("/"))


def is_prose(name: str) -> bool:
    """Whether a file's name, without folders, is that of a text for people."""
    return name.lower().startswith(("readme", "license", "licence", "notes", "requirements"))


def among_labels(file: str) -> bool:
    return not LABEL_FOLDERS.isdisjoint(folder_of(file).lower().split("/"))


def is_golden(image: str) -> bool:
    return own_folder(image).lower() in GOLDEN_FOLDERS


def as_posix(reference: str) -> str:
    """A path from any machine, with forward slashes and no quotes."""
    return posixpath.normpath(reference.strip().strip("\"'").replace("\\", "/"))


@lru_cache(maxsize=4096)
def shared_folder(folder: str) -> str:
    """What `images/train` and `labels/train` have in common."""
    roles = LABEL_FOLDERS | IMAGE_FOLDERS
    return "/".join(part for part in fold(folder).split("/") if part not in roles)


def split_named(word: str) -> str:
    """The split that a word such as `valid` or `train2017` stands for, or ""."""
    return _SPLITS.get(word.strip().lower().rstrip("0123456789"), "")


@lru_cache(maxsize=4096)
def split_of_folder(folder: str) -> str:
    return next(filter(None, map(split_named, reversed(folder.split("/")))), "")


def split_of_file(file: str) -> str:
    """The split of a file that labels many images, such as `instances_val2017.json`."""
    words = re.split(r"[\W_]+", file.rpartition("/")[2])
    return next(filter(None, map(split_named, words)), "") or split_of_folder(folder_of(file))
