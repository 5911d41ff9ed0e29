"""What the formats with one label file an image have in common."""

from boards.formats import names


def own_name(file: str) -> str:
    """The image that a label file is named after: `a` for `a.txt`, `a.jpg` for `a.jpg.txt`."""
    return file.rpartition("/")[2].rpartition(".")[0]


def sidecar_split(file: str) -> str:
    return names.split_of_folder(names.folder_of(file))
