"""What the formats with one label file an image have in common."""

import re
from urllib.parse import unquote

from boards.formats import names

# Label Studio puts eight hexadecimal digits before the name of each image that it is given.
UPLOAD_PREFIX = re.compile(r"(^|/)[0-9a-f]{8}(-|__)(?=[^/]+$)", re.IGNORECASE)


def own_name(file: str) -> str:
    """The image that a label file is named after: `a` for `a.txt`, `a.jpg` for `a.jpg.txt`."""
    return file.rpartition("/")[2].rpartition(".")[0]


def own_names(file: str) -> tuple[str, ...]:
    """The names that a label file's image may have.

    Windows hides suffixes, so `a.jpg.txt` may also belong to an image called `a.jpg.jpg`.
    """
    name = own_name(file)
    return (name, name + names.suffix(name)) if names.is_image(name) else (name,)


def without_upload_prefix(file: str, from_label_studio: bool) -> tuple[str, ...]:
    """The image's name before Label Studio renamed it, if it did."""
    name = own_name(file)
    # Eight digits are more likely a date, and the same name on another date is another board.
    if not UPLOAD_PREFIX.match(name) or (name[:8].isdigit() and not from_label_studio):
        return ()
    return (unquote(UPLOAD_PREFIX.sub("", name)),)


def is_split_list(file: str) -> bool:
    """Whether a text lists images: `train.txt` and its like, and all of Pascal VOC's ImageSets."""
    named = bool(names.split_named(own_name(file))) and not names.among_labels(file)
    return names.suffix(file) == ".txt" and (named or "imagesets/" in file.lower())


def sidecar_split(file: str) -> str:
    """The split that the folders of one image's label file name, or ""."""
    return names.split_of_folder(names.folder_of(file))
