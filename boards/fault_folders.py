"""Pictures of faulty boards, with one folder for each fault and no need of a good one."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from boards.formats import names
from boards.formats.readers import masks
from boards.formats.verdict_words import usual_meaning
from boards.picture_files import list_folder
from boards.sorted_folders import FolderNames, SortedSet, read_sorted_folders

_NO_FAULTS = masks.FOLDERS | names.GOLDEN_FOLDERS | {"reference"}


def read_fault_folders(path: Path, split: Path | None, skip: Collection[Path]) -> SortedSet:
    """Read sorted folders, taking any folder whose name has no usual meaning for a fault's."""
    skipped = {one.resolve() for one in skip}
    faults = tuple(
        folder.name
        for folder in path.glob("*/")
        if usual_meaning(folder.name) == "other"
        and not (names.split_named(folder.name) or folder.name.lower() in _NO_FAULTS)
        and not (folder.name.startswith((".", "__")) or folder.resolve() in skipped)
        and list_folder(folder).pictures
    )
    found = read_sorted_folders(path, FolderNames(bad=faults), split, skip)
    return replace(found, problems=(*found.problems, *filter(None, [found.other_files])))
