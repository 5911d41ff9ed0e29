"""The rule for what counts as clean: evidence that someone found it so, and none against."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from boards.class_names import ClassMatcher
from boards.formats import names
from boards.formats.entries import ParseError
from boards.formats.verdict_words import usual_meaning

_REVIEWED = "reviewed|checked|verified|inspected|done|complete|completed|finished"
_BACKGROUND = "backgrounds?|negatives?|bg"
_LOOKED_AT = re.compile(rf"[\W\d_]*({_REVIEWED}|{_BACKGROUND})[\W\d_]*", re.IGNORECASE)
_NAMED_BACKGROUND = re.compile(rf"[\W\d_]*({_BACKGROUND})[\W\d_]*", re.IGNORECASE)
# Tags that tell where a picture is from or how far the work is, and nothing of the board's state.
_NEUTRAL = re.compile(
    rf"({_REVIEWED}|{_BACKGROUND}|top|bottom|front|back|side|lot|line|batch|shift|[\W\d_])*",
    re.IGNORECASE,
)
_FEWEST_TO_DOUBT = 3
_SHORTEST_RUN, _CHANCE_OF_A_RUN = 5, 0.01


def check_tags(tags: Sequence[str], labels: Collection[str], matcher: ClassMatcher) -> None:
    """Raise `ParseError` if a tag on the whole image tells of a defect that has no box.

    `labels` are the classes of the image's boxes. A tag that the class map drops says nothing.
    """
    for tag in tags:
        name, meaning = matcher.match(tag), usual_meaning(tag)
        if not name or name in labels or meaning == "good":
            continue
        if name in matcher.known or (meaning == "bad" and not labels):
            raise ParseError(f"it is tagged {tag[:60]!r}, but that defect has no box")
        neutral = _NEUTRAL.fullmatch(tag) or names.split_named(tag)
        if not (labels or neutral or says_good(tags)):
            raise ParseError(
                f"it has no box, and its tag {tag[:60]!r} may name a defect "
                f"(if it does not, give --class-map {name}=)"
            )


def says_good(tags: Sequence[str]) -> bool:
    """Whether someone said in so many words that the board is good."""
    return any(usual_meaning(tag) == "good" for tag in tags)


def folder_says_defective(image: str, matcher: ClassMatcher) -> bool:
    """Whether the image's own folder is called `bad`, or after a known defect."""
    folder = names.own_folder(image)
    return usual_meaning(folder) == "bad" or matcher.is_known(folder)


def says_looked_at(tags: Sequence[str]) -> bool:
    """Whether a tag such as `OK` or `reviewed` shows that a person has finished the image."""
    return says_good(tags) or any(map(_LOOKED_AT.fullmatch, tags))


def name_says_clean(image: str) -> bool:
    """Whether the image or its folder has a name such as `ok_017` or `background`."""
    return any(
        usual_meaning(name) == "good" or _NAMED_BACKGROUND.fullmatch(name)
        for name in (names.stem(image), names.own_folder(image))
    )


def unopened(is_blank: Mapping[str, bool]) -> list[str]:
    """The images that nobody seems to have opened, which most tools export just like clean ones.

    `is_blank` tells, in the label files' order, whether an image has neither a mark nor a sign of
    review. All blank images are in doubt where they are most of the set. Otherwise a run of them
    is, where it is too long for chance: people label in order, and stop somewhere.
    """
    blank, total = [image for image in is_blank if is_blank[image]], len(is_blank)
    if len(blank) >= _FEWEST_TO_DOUBT and 2 * len(blank) > total:
        return blank
    doubtful = []
    for run_is_blank, images in groupby(is_blank, is_blank.__getitem__):
        if run_is_blank and len(run := list(images)) >= _SHORTEST_RUN:
            share_elsewhere = (len(blank) - len(run) + 1) / (total - len(run) + 2)
            if total * share_elsewhere ** len(run) < _CHANCE_OF_A_RUN:
                doubtful += run
    return doubtful
