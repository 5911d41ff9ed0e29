"""The rule for what counts as clean: evidence that someone found it so, and none against."""

import re
from collections.abc import Collection, Sequence

from boards.class_names import ClassMatcher
from boards.formats import names
from boards.formats.entries import ParseError
from boards.formats.verdict_words import usual_meaning

# Tags that tell where a picture is from or how far the work is, and nothing of the board's state.
_NEUTRAL = re.compile(
    r"(reviewed|checked|verified|inspected|done|complete|completed|finished|background|negative"
    r"|top|bottom|front|back|side|lot|line|batch|shift|[\W\d_])*",
    re.IGNORECASE,
)
_FEWEST_TO_DOUBT = 3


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


def unfinished_warning(unconfirmed: int, images: int) -> str | None:
    """Most tools export an image that nobody has opened just as they export a clean one."""
    if unconfirmed < _FEWEST_TO_DOUBT or 2 * unconfirmed <= images:
        return None
    return (
        f"{unconfirmed:,} of {images:,} images have no box and may be unlabelled, but count as "
        "clean; if nobody has looked at them, export only the finished images"
    )
