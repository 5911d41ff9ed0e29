"""The pictures in a folder of good boards, less those that are filed as defective."""

from dataclasses import dataclass
from pathlib import Path

from boards.errors import DataError
from boards.formats.verdict_words import usual_meaning
from boards.picture_files import list_folder


@dataclass(frozen=True)
class GoodFolder:
    """What may be taught from a folder."""

    pictures: list[Path]
    skipped: list[Path]
    """Folders below it whose names say that their boards are defective."""
    others: list[Path]
    """Files that are no pictures."""


def read_good_folder(folder: Path) -> GoodFolder:
    """List the pictures to teach from.

    A folder such as `NG` is skipped, and beside one such as `OK`, so is any other name.

    That is how sorted boards are read for qualifying. Raises `DataError` if no picture is left.
    """
    if usual_meaning(folder.resolve().name) == "bad":
        raise DataError(f"{folder}: by its name it holds defective boards, so it is not taught")
    contents = list_folder(folder)
    paths = [path.relative_to(folder) for path in contents.pictures]
    meanings = {one: usual_meaning(one.name) for path in paths for one in path.parents[:-1]}
    sorted_in = {one.parent for one, meaning in meanings.items() if meaning == "good"}
    skipped = {
        one
        for one, meaning in meanings.items()
        if meaning == "bad" or (meaning == "other" and one.parent in sorted_in)
    }
    pictures = [folder / path for path in paths if skipped.isdisjoint(path.parents)]
    if not pictures:
        outside = f" outside {min(skipped)}/" if skipped else ""
        raise DataError(
            f"{folder}: no picture of a good board can be found in this folder{outside}"
        )
    outermost = (one for one in sorted(skipped) if skipped.isdisjoint(one.parents))
    return GoodFolder(pictures, [folder / one for one in outermost], contents.others)
