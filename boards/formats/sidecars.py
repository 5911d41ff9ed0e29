"""What the formats with one label file an image have in common."""

from boards.formats import names


def own_name(file: str) -> str:
    """The image that a label file is named after: `a` for `a.txt`, `a.jpg` for `a.jpg.txt`."""
    return file.rpartition("/")[2].rpartition(".")[0]


def own_names(file: str) -> tuple[str, ...]:
    """Windows hides suffixes, so `a.jpg.txt` may also belong to an image called `a.jpg.jpg`."""
    name = own_name(file)
    return (name, name + names.suffix(name)) if names.is_image(name) else (name,)


def sidecar_split(file: str) -> str:
    return names.split_of_folder(names.folder_of(file))
