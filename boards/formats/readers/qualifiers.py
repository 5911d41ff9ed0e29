"""Fields beside a box that change its meaning. Tools of every format spell them alike."""

from collections.abc import Mapping
from dataclasses import replace

from boards.formats.entries import Mark, ParseError
from boards.formats.parsing.text import is_number, number

_DELETED = ("deleted", "isdeleted", "is_deleted", "removed", "outside")
_DEGREES = ("rotation", "degrees", "angle_deg", "angledeg")
_UNKNOWN_UNIT = ("angle", "theta")
_SCORES = ("score", "confidence", "conf", "probability")
_CERTAIN = (1, 100)
_CROWD = "are marked as a crowd or group, and are read as one defect each"
_CAVEATS = {
    **dict.fromkeys(("iscrowd", "is_crowd", "isgroupof"), _CROWD),
    "difficult": "are marked as difficult, and are read like any other",
    "ignore": "are marked to be ignored, and are read like any other",
}
QUALIFIERS = frozenset({*_DELETED, *_DEGREES, *_UNKNOWN_UNIT, *_SCORES, *_CAVEATS})
_UNSET = frozenset({"", "0", "0.0", "0,0", "false", "no", "none", "null"})


def qualified(mark: Mark, fields: Mapping[str, object], turns: bool = True) -> Mark:
    """Apply a shape's further `fields`, whose keys are in lower case, to its `mark`.

    `turns` is False for a shape whose points already show its rotation.
    """
    for key in sorted(QUALIFIERS.intersection(fields)):
        if not is_set(value := fields[key]):
            continue
        if key in _DELETED:
            return replace(mark, deleted=True)
        if key in _SCORES:
            # A word such as `high` is a labeller's own doubt, and some tools give people a 1.
            score = str(value).strip(" %")
            if is_number(score) and number(score, key) not in _CERTAIN:
                mark = replace(mark, predicted=True)
        elif key in _CAVEATS:
            mark = replace(mark, caveats=(*mark.caveats, _CAVEATS[key]))
        elif turns and (turn := number(value, key, mark.where)):
            if key in _UNKNOWN_UNIT:
                cause = f"its {key} of {turn:g} could be degrees or radians"
                raise ParseError(f"{cause}; give degrees, and call it rotation", mark.where)
            mark = replace(mark, degrees=turn)
    return mark


def is_set(value: object) -> bool:
    """Whether a flag is on, in any format's spelling."""
    return str(value).strip().lower() not in _UNSET
