"""Accounting for every file of a data set: each is used, or has a reason why not."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from boards.formats import names
from boards.formats.listing.tree import FileTree


@dataclass(frozen=True)
class FileUsage:
    """What became of a set's files and marks."""

    files_used: int = 0
    unused_files: Mapping[str, str] = field(default_factory=dict)
    """The reason for each. The marks in a label file that is listed here are unused too."""
    unused_marks: Mapping[str, int] = field(default_factory=dict)
    """Marks that are left out of images that are used, counted by reason."""


def account_for(tree: FileTree, used: Collection[str], masks: Collection[str]) -> FileUsage:
    """Give every file that was not used a reason.

    `used` names the images, labels, class lists and splits that made the samples.
    """
    report = tree.report
    unused = {
        file: report.reasons.get(file) or _usual_reason(file, tree, masks)
        for file in tree.files
        if file not in used
    }
    files_used = len(tree.files) - len(unused)
    unused = dict(sorted((report.unlisted | unused).items()))
    return FileUsage(files_used, unused, dict(report.unused_marks))


def _usual_reason(file: str, tree: FileTree, masks: Collection[str]) -> str:
    if file in masks:
        return "a mask, where other labels are used"
    if names.is_golden(file):
        return "a golden board that no image is named after"
    if names.is_image(file) or not tree.in_scope(file):
        return "outside the labels that were asked for"
    return "holds no labels, or none of the format that was asked for"
