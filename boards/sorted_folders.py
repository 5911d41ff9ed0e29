"""Pictures sorted into folders: `good/` beside `bad/`, or beside one folder for each fault.

MVTec AD's layout, with `train/`, `test/` and `ground_truth/`, is read as its `test/`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from boards.errors import DataError
from boards.formats import names
from boards.formats.listing.tree import UNKNOWN_KIND, FileTree, open_tree
from boards.formats.readers import LABEL_SUFFIXES, masks
from boards.formats.verdict_words import Meaning, usual_meaning
from boards.picture_files import describe_others, holds_picture, is_picture_name

_NOT_BOARDS = masks.FOLDERS | names.GOLDEN_FOLDERS | {"reference"}
_MASK_ENDING = "_mask"
_NAMES_SHOWN = 6


class NotSorted(DataError):
    """The folders do not tell which boards are good."""

    has_label_files = False
    """Whether it looks more like a labelled set, whose own error then says more."""


@dataclass(frozen=True)
class FolderNames:
    """What a folder's name says of its boards. `good` and `bad` add the user's own names."""

    good: tuple[str, ...] = ()
    bad: tuple[str, ...] = ()

    def meaning(self, name: str) -> Meaning:
        """Whether a folder's name says good or bad. The user's names go before the usual ones."""
        if _among(name, self.good):
            return "good"
        if _among(name, self.bad):
            return "bad"
        return usual_meaning(name)


@dataclass(frozen=True)
class SortedPicture:
    """One picture, and what its folder says."""

    path: Path
    name: str
    """Its path within the data set."""
    fault: str
    """The name of its fault's folder, or "" for a good board."""
    mask: Path | None = None


@dataclass(frozen=True)
class SortedSet:
    """Pictures that are sorted into folders by what is known of their boards.

    `notes` say how the folders were understood, and `problems` what was left out.
    """

    pictures: tuple[SortedPicture, ...]
    notes: tuple[str, ...]
    problems: tuple[str, ...]
    by_own_name: bool
    """Whether only the name of the whole set, such as `defects`, tells what it holds."""
    other_files: str = ""
    """A note on the files that are no pictures, if there are any."""


def read_sorted_folders(
    path: Path, folder_names: FolderNames, split: Path | None = None, skip: Collection[Path] = ()
) -> SortedSet:
    """List the pictures, each with what its folders say of the board.

    Raises `NotSorted` where a folder could hold either good or defective boards.
    """
    # Pictures that the image reader refuses are listed too, so that they count as errors.
    tree = open_tree(path, LABEL_SUFFIXES)
    try:
        if tree.scope:
            raise NotSorted(f"{path}: name the folder that holds the boards")
        return _FolderSorter(tree, folder_names, skip).read(split)
    except NotSorted as error:
        error.has_label_files = any(map(_may_be_labels, tree.files))
        raise


class _FolderSorter:
    def __init__(self, tree: FileTree, folder_names: FolderNames, skip: Collection[Path]) -> None:
        self._tree, self._names = tree, folder_names
        self._skip = {path.resolve() for path in skip}
        self._notes: list[str] = []
        self._by_own_name = False
        self._others = ""
        self._problems = list(tree.report.losses)
        unknown = [file for file, why in tree.report.unlisted.items() if why == UNKNOWN_KIND]
        self._pictures = sorted(
            {*filter(is_picture_name, tree.files)}
            | {file for file in unknown if holds_picture(tree.root / file)}
        )
        if others := sorted({*tree.files, *unknown}.difference(self._pictures)):
            shown = tree.shown_root
            self._others = describe_others(shown, [shown / file for file in others])
        stems = {file.rpartition(".")[0] for file in self._pictures}
        self._masks_beside = {
            stem.removesuffix(_MASK_ENDING): file
            for file in self._pictures
            if (stem := file.rpartition(".")[0]).endswith(_MASK_ENDING)
            and stem.removesuffix(_MASK_ENDING) in stems
        }

    def read(self, split: Path | None) -> SortedSet:
        beside = set(self._masks_beside.values())
        boards = self._without_masks([file for file in self._pictures if file not in beside])
        faults = self._sort("", boards, split)
        folders = {part for file in self._pictures for part in names.folder_of(file).split("/")}
        for name in (*self._names.good, *self._names.bad):
            if not _among(name, folders | {self._tree.shown_root.resolve().name}):
                raise DataError(f"{self._tree.shown_root}: no folder {name} holds pictures")
        if self._masks_beside:
            self._notes.append(f"Pictures named *{_MASK_ENDING} are masks, not boards.")
        pictures = (
            SortedPicture(self._tree.root / file, file, fault, self._mask(file) if fault else None)
            for file, fault in faults.items()
        )
        return SortedSet(
            tuple(pictures),
            tuple(self._notes),
            tuple(self._problems),
            self._by_own_name,
            self._others,
        )

    def _without_masks(self, files: list[str]) -> list[str]:
        """Drop the groups of pictures that look like masks, whatever their folder is called.

        That needs good boards that do not look like masks too, as black-and-white scans do.
        """
        groups = masks.by_folder_and_ending(files)
        drawn = [group for group in groups if masks.look_like_masks(self._tree, group)]
        good = [group for group in groups if self._is_in_good_folder(group[0])]
        if all(group in drawn for group in good or groups):
            return files
        if folders := sorted({names.folder_of(group[0]) for group in drawn}):
            self._notes.append(f"The masks in {_listed(folders)} are not counted as boards.")
        return sorted(set(files).difference(*drawn))

    def _is_in_good_folder(self, file: str) -> bool:
        return "good" in map(self._names.meaning, names.folder_of(file).split("/"))

    def _sort(self, folder: str, files: list[str], split: Path | None) -> dict[str, str]:
        """Each file's fault. `folder` is "" or ends in a slash."""
        children, loose = self._children(folder, files)
        meanings = {child: self._names.meaning(child) for child in children}
        shown = self._tree.show(folder)
        is_sorted = not {"good", "bad"}.isdisjoint(meanings.values())
        by_split = not is_sorted and any(map(names.split_named, children))
        if not (is_sorted or by_split):
            own_name = Path(shown).resolve().name
            own = self._names.meaning(own_name)
            if (
                own in ("good", "bad")
                and files
                and self._is_unsorted(files)
                and not (folder or split)
            ):
                self._by_own_name = True
                self._notes.append(f"Every board counts as {own}, by the name of {own_name}/.")
                return {file: _fault(own, own_name, file) for file in files}
            if len(children) != 1 or any(map(self._is_unsorted, children.values())):
                raise NotSorted(self._advice(folder, children, bool(loose)))
        if loose:
            self._problems.append(
                f"{shown}: {len(loose):,} pictures are in none of its folders and are left out, "
                f"such as {loose[0].removeprefix(folder)}"
            )
        if is_sorted:
            if split:
                raise NotSorted(f"{shown}: has no split {split}; leave out --split")
            return self._faults(folder, children, meanings)
        child = self._split(folder, children, split) if by_split else next(iter(children))
        return self._sort(f"{folder}{child}/", children[child], None if by_split else split)

    def _is_unsorted(self, files: list[str]) -> bool:
        """Whether none of the folders that these files are in says good or bad."""
        parts = {part for file in files for part in names.folder_of(file).split("/")}
        return {"good", "bad"}.isdisjoint(map(self._names.meaning, parts))

    def _children(self, folder: str, files: list[str]) -> tuple[dict[str, list[str]], list[str]]:
        """The files of each folder of boards directly in `folder`, and the files in none."""
        children: dict[str, list[str]] = defaultdict(list)
        for file in files:
            child, slash, _ = file.removeprefix(folder).partition("/")
            children[child if slash else ""].append(file)
        loose = [file for file in children.pop("", []) if not self._is_skipped(file)]
        for child in list(children):
            if self._names.meaning(child) not in ("good", "bad") and (
                child.lower() in _NOT_BOARDS or self._is_skipped(folder + child)
            ):
                del children[child]
                self._notes.append(f"{folder}{child}/ holds no boards to count.")
        return dict(children), loose

    def _is_skipped(self, name: str) -> bool:
        return (self._tree.root / name).resolve() in self._skip

    def _split(self, folder: str, children: Collection[str], split: Path | None) -> str:
        wanted = [names.split_named(str(split)) or "?"] if split else ["test", "val", "train"]
        for name in wanted:
            if len(found := [one for one in children if names.split_named(one) == name]) > 1:
                break
            if found:
                if others := [one for one in children if one != found[0]]:
                    self._notes.append(f"Only {folder}{found[0]}/ counts, not {_listed(others)}.")
                return found[0]
        raise NotSorted(f"{self._tree.show(folder)}: name one of its folders {_listed(children)}")

    def _faults(
        self, folder: str, children: Mapping[str, list[str]], meanings: Mapping[str, Meaning]
    ) -> dict[str, str]:
        # Beside `bad/`, a third folder is as likely to be `unsure/` or `lot 7/` as a fault's.
        has_bad = any(usual_meaning(child) == "bad" for child in children)
        has_bad |= bool(self._names.good and self._names.bad)
        has_good = "good" in meanings.values()
        for child, meaning in meanings.items():
            doubtful = has_bad or not has_good or bool(names.split_named(child))
            doubtful = doubtful or self._may_hold_labels(child, children[child])
            if meaning == "unclear" or (meaning == "other" and doubtful):
                raise NotSorted(
                    f"{self._tree.show(folder + child)}: its name does not tell whether these "
                    "boards are good; say so with --good FOLDER or --bad FOLDER, or move it away"
                )
        good = [child for child in children if meanings[child] == "good"]
        bad = [child for child in children if meanings[child] != "good"]
        self._notes.append(f"Read by folder. Good: {_listed(good)}. Defective: {_listed(bad, 40)}.")
        faults = {}
        for child, files in children.items():
            for file in files:
                below = file.removeprefix(f"{folder}{child}/")
                contrary = "bad" if meanings[child] == "good" else "good"
                if any(self._names.meaning(part) == contrary for part in below.split("/")[:-1]):
                    raise NotSorted(
                        f"{self._tree.show(names.folder_of(file))}: its path says both good and "
                        "defective; move it, or rename it"
                    )
                faults[file] = _fault(meanings[child], child, below)
        return faults

    def _may_hold_labels(self, folder: str, files: list[str]) -> bool:
        """Whether a folder may hold drawings of faults. `solder_mask/` may also be a fault's."""
        if "mask" in folder.lower() and masks.is_mask(self._tree.root / files[0]):
            return True
        return folder.lower() in names.LABEL_FOLDERS

    def _advice(self, folder: str, children: Mapping[str, list[str]], has_loose: bool) -> str:
        shown = self._tree.show(folder)
        if not children and not has_loose:
            return f"{shown}: holds no pictures of boards"
        if sets := [c for c, files in children.items() if not self._is_unsorted(files)]:
            return f"{shown}: holds several sets of boards; name one of {_listed(sets)}"
        advice = f"{shown}: has no labels, and no folder that tells which boards are good; sort "
        advice += "them into good/ and bad/"
        if children:
            advice += f", or say what {_listed(children)} hold with --good FOLDER and --bad FOLDER"
        return advice

    def _mask(self, file: str) -> Path | None:
        """MVTec AD keeps the mask of `test/FAULT/X.png` as `ground_truth/FAULT/X_mask.png`."""
        if beside := self._masks_beside.get(file.rpartition(".")[0]):
            return self._tree.root / beside
        image = self._tree.root / file
        folder = image.parent.parent.parent / "ground_truth" / image.parent.name
        candidates = (folder / f"{image.stem}{ending}.png" for ending in (_MASK_ENDING, ""))
        return next(filter(Path.is_file, candidates), None)


def _fault(meaning: Meaning, folder: str, below: str) -> str:
    """In `bad/scratch/1.png` the fault is `scratch`, and in `scratch/lot 7/1.png` too."""
    if meaning == "good":
        return ""
    inner = [part for part in below.split("/")[:-1] if part.lower() not in names.IMAGE_FOLDERS]
    return inner[0] if inner and usual_meaning(folder) == "bad" else folder


def _among(name: str, others: Iterable[str]) -> bool:
    """The user may give a folder as a path, as a shell completes it."""
    return names.fold(Path(name).name) in {names.fold(Path(other).name) for other in others}


def _may_be_labels(file: str) -> bool:
    own_name = file.rpartition("/")[2].lower()
    return names.suffix(file) in LABEL_SUFFIXES and not names.is_prose(own_name)


def _listed(folders: Collection[str], most: int = _NAMES_SHOWN) -> str:
    shown = ", ".join(f"{folder}/" for folder in list(folders)[:most]) or "none"
    return shown + (f" and {len(folders) - most:,} more" if len(folders) > most else "")
