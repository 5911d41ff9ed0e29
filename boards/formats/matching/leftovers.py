"""What can be judged only once all of a set's labels are read: doubtful and unlabelled images."""

from collections.abc import Iterable, Mapping

from boards.class_names import ClassMatcher
from boards.formats import names
from boards.formats.entries import Entry
from boards.formats.listing.tree import FileTree
from boards.formats.matching.clean_boards import folder_says_defective, name_says_clean, unopened
from boards.formats.matching.joining import JoinedImage, LabelJoiner


def leave_out_doubtful(
    tree: FileTree, joiner: LabelJoiner, matcher: ClassMatcher, unreadable: Mapping[str, str]
) -> None:
    """Drop the images whose boxes the rest of the set shows to be misplaced or incomplete.

    `unreadable` gives, by an image's folded stem, a label file that could not be read.
    """
    joined = joiner.joined
    for image, doubt in joiner.sizes.doubtful():
        if image in joined:
            joiner.leave_out(image, f"{tree.show(image)}: {doubt}")
    classes = {label for one in joined.values() for label in one.boxes.labels}
    # Where every image is in one folder, a name such as `defects` describes only the set.
    is_sorted = len(set(map(names.own_folder, joined))) > 1
    for image, one in list(joined.items()):
        if unboxed := classes.intersection(map(matcher.match, one.tags)) - {*one.boxes.labels}:
            cause = f"it is tagged {min(unboxed)!r}, but that defect has no box"
        elif one.boxes.labels:
            continue
        elif other := unreadable.get(names.fold(names.stem(image))):
            cause = f"its label has no box, but {other} may have one and was not read"
        elif is_sorted and folder_says_defective(image, matcher):
            cause = "its label has no box, but its folder says that it is defective"
        else:
            continue
        joiner.leave_out(image, f"{tree.show(image)}: {cause}")


def leave_out_predicted(
    tree: FileTree, joiner: LabelJoiner, joined: dict[str, JoinedImage]
) -> None:
    """Report a model's boxes, and drop the images on which the same model found nothing."""
    if not joiner.predicted:
        return
    files = {image: entry.file for image, entry in joiner.predicted.items()}
    sources = set(map(_source, joiner.predicted.values()))
    for image, one in list(joined.items()):
        if not one.confirmed and _source(one) in sources:
            files[image] = joined.pop(image).file
    _leave_out_together(
        tree,
        files,
        "were made by a model, as a confidence or CVAT's source `auto` shows, and are left out",
        "if a person has checked them, run `fedaoi data convert --accept-predictions` first",
    )


def leave_out_unopened(tree: FileTree, joined: dict[str, JoinedImage]) -> None:
    """Drop the images with no box that nobody seems to have looked at."""
    is_blank = {name: not (one.confirmed or name_says_clean(name)) for name, one in joined.items()}
    if files := {image: joined.pop(image).file for image in unopened(is_blank)}:
        _leave_out_together(
            tree,
            files,
            "are empty, as in an export that is not finished, and are left out",
            "if a person found those boards clean, give --unlabelled-are-clean",
        )


def _source(labels: Entry | JoinedImage) -> str:
    """The file that labels many images, or the folder of files that label one each."""
    return labels.file if labels.where else names.folder_of(labels.file)


def _leave_out_together(tree: FileTree, files: Mapping[str, str], cause: str, advice: str) -> None:
    """One problem for many images. `files` gives each image's label file."""
    problem = f"the labels of {len(files):,} images, such as {next(iter(files))}, {cause}; {advice}"
    tree.report.losses.insert(0, f"{tree.shown_root}: {problem}")
    for file in (*files, *files.values()):
        tree.report.reasons.setdefault(file, f"the labels {cause}")


def settle_unlabelled(
    tree: FileTree,
    joiner: LabelJoiner,
    images: Iterable[str],
    matcher: ClassMatcher,
    unreadable: Mapping[str, str],
    are_clean: bool,
) -> None:
    """Report the images that have no label, or take them as clean on the user's word.

    Where only some labels were asked for, only the folders that they touch are looked at.
    """
    touched = set(map(names.folder_of, joiner.claimed))
    for image in images:
        if image in joiner.claimed or (tree.scope and names.folder_of(image) not in touched):
            continue
        shown = f"{tree.show(image)}: no label was found for it, so it is left out"
        if other := unreadable.get(names.fold(names.stem(image))):
            tree.report.reasons[image] = f"its labels may be in {other}, which was not read"
        elif image in joiner.perhaps_meant or folder_says_defective(image, matcher):
            tree.leave_out(shown, image)
        elif are_clean:
            joiner.add_clean(image)
        else:
            hint = "a clean board needs an empty label, or --unlabelled-are-clean"
            tree.leave_out(f"{shown} ({hint})", image)
