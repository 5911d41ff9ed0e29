"""Choosing the images to use: those that the user names, or the set's own split for the purpose."""

from collections.abc import Collection, Mapping
from pathlib import Path

from boards.errors import DataError
from boards.formats import limits, names
from boards.formats.entries import ParseError, Purpose, ReadReport
from boards.formats.matching.image_index import ImageIndex
from boards.formats.parsing.text import read_text
from boards.formats.splits.finding import describe_unknown, listed_images

EVERY_SPLIT = "all"
Splits = Mapping[str, Collection[str]]
"""For each image's name, the splits that it is in."""


def select_named(splits: Splits, split: Path, report: ReadReport) -> set[str]:
    """The images of `split`, which is a file that lists them, a split's name, or `all`."""
    if split.is_file():
        return _listed(splits, split, report)
    if str(split).lower() == EVERY_SPLIT:
        return set(splits)
    if chosen := _in_split(splits, names.split_named(str(split))):
        return chosen
    own = sorted({name for own in splits.values() for name in own})
    hint = f"; the set's own splits are {', '.join(own)}" if own else ""
    raise DataError(f"{split}: no such file or split{hint}")


def select_for(splits: Splits, purpose: Purpose, path: Path, report: ReadReport) -> set[str]:
    """The images that suit `purpose`, so that by default none is both trained on and scored."""
    train, val, test = (_in_split(splits, name) for name in ("train", "val", "test"))
    if train <= val:  # ultralytics insists on a `val`, so people name the training images again.
        val -= train
    if purpose == Purpose.SCORING:
        if train and not (test or val):
            report.notes.append(
                f"{path}: has training images but no test or val split, so all of it is scored; "
                "the figures hold only for a model that was not trained on it"
            )
        return test or val or set(splits)
    held_out = test | val if purpose == Purpose.TRAINING else test
    if chosen := splits.keys() - held_out:
        return chosen
    raise DataError(
        f"{path}: every labelled image is in a test or val split, which is kept for scoring; "
        f"to use them here all the same, give --split {EVERY_SPLIT}"
    )


def _in_split(splits: Splits, name: str) -> set[str]:
    return {image for image, own in splits.items() if name in own}


def _listed(splits: Splits, split: Path, report: ReadReport) -> set[str]:
    try:
        text = read_text(split, limits.TEXT_FILE_BYTES).text
    except ParseError as error:
        raise DataError(error.at(str(split))) from None
    lines = list(listed_images(text, ImageIndex(splits)))
    listed = {image for _, _, images in lines for image in images}
    if not listed:
        example = names.stem(next(iter(splits)))
        raise DataError(f"{split}: no line names a labelled image of this set, such as {example}")
    if unknown := [(where, line) for where, line, images in lines if not images]:
        report.losses.append(describe_unknown(str(split), unknown))
    if several := [(where, images) for where, _, images in lines if len(images) > 1]:
        where, images = several[0]
        report.notes.append(f"{split}, {where}: fits {images[0]} and {images[1]}; both are used")
    return listed
