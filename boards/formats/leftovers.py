"""What can be judged only once all of a set's labels are read: doubtful and unlabelled images."""

from collections.abc import Iterable, Mapping

from boards.class_names import ClassMatcher
from boards.formats import names
from boards.formats.assembly import Assembly
from boards.formats.clean_boards import folder_says_defective
from boards.formats.tree import Tree


def leave_out_doubtful(
    tree: Tree, assembly: Assembly, matcher: ClassMatcher, unreadable: Mapping[str, str]
) -> None:
    """Drop the images whose labels lack a defect that the rest of the set tells of.

    `unreadable` gives, by an image's folded stem, a label file that could not be read.
    """
    joined = assembly.joined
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
        assembly.leave_out(image, f"{tree.show(image)}: {cause}")


def settle_unlabelled(
    tree: Tree,
    assembly: Assembly,
    images: Iterable[str],
    matcher: ClassMatcher,
    unreadable: Mapping[str, str],
    are_clean: bool,
) -> None:
    """Report the images that have no label, or take them as clean on the user's word.

    Where only some labels were asked for, only the folders that they touch are looked at.
    """
    touched = set(map(names.folder_of, assembly.claimed))
    for image in images:
        if image in assembly.claimed or (tree.scope and names.folder_of(image) not in touched):
            continue
        shown = f"{tree.show(image)}: no label was found for it, so it is left out"
        if other := unreadable.get(names.fold(names.stem(image))):
            tree.findings.reasons[image] = f"its labels may be in {other}, which was not read"
        elif image in assembly.perhaps_meant or folder_says_defective(image, matcher):
            tree.leave_out(shown, image)
        elif are_clean:
            assembly.add_clean(image)
        else:
            hint = "a clean board needs an empty label, or --unlabelled-are-clean"
            tree.leave_out(f"{shown} ({hint})", image)
