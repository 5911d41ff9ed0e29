"""What the name of a folder or a tag says of a board."""

import re
from functools import lru_cache
from typing import Literal

from boards.formats import names

Meaning = Literal["good", "bad", "unclear", "other"]

_GOOD = {"good", "ok", "okay", "pass", "passed", "normal", "clean", "accept", "accepted"}
_GOOD |= {"conforming", "defectfree", "faultfree"}
_BAD = {"bad", "ng", "nok", "ko", "fail", "failed", "reject", "rejects", "rejected", "faulty"}
_BAD |= {"defect", "defects", "defective", "fault", "faults", "anomaly", "anomalies", "anomalous"}
_BAD |= {"abnormal"}
_NEGATION = re.compile("^(not|non|no)")
_FILLER = {"known", "board", "boards", "pcb", "pcbs", "part", "parts", "sample", "samples"}
_FILLER |= {"picture", "pictures", "photo", "photos", *names.IMAGE_FOLDERS}


@lru_cache(maxsize=4096)
def usual_meaning(name: str) -> Meaning:
    """What a folder's or a tag's name usually says of a board.

    `unclear` is a name such as `good_after_rework`, and `other` may be a fault's name.
    """
    words = [word for word in re.findall(r"[^\W\d_]+", name.lower()) if word not in _FILLER]
    joined = "".join(words)
    negated = _NEGATION.sub("", joined)
    if joined in _GOOD or (joined not in _BAD and negated in _BAD):
        return "good"
    if joined in _BAD or negated in _GOOD:
        return "bad"
    return "other" if _GOOD.isdisjoint(words) else "unclear"
