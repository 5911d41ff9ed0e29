"""The motion trigger: frame differencing tells when a board has arrived and come to rest."""

from dataclasses import dataclass, replace
from enum import Enum

import cv2
import numpy as np
from numpy.typing import NDArray

from agent.capture.config import SourceConfig
from boards.images import Image

Thumbnail = NDArray[np.float32]
"""A frame in grey, (120, 160), in levels of 0 to 255."""

_SIZE_WH = (160, 120)
_CELL = 8
_CHANGED_LEVELS = 12
_DETAIL_LEVELS = 5
_DARK_LEVEL = 8
_SAME_BOARD_CORRELATION = 0.5
_PASSING_FRAMES = 3
_GRAINY_SHARE = 0.5


class MotionEvent(Enum):
    """What a board did: it came to rest, or crossed the picture without resting."""

    ARRIVED = "arrived"
    PASSED_THROUGH = "passed through"


@dataclass(frozen=True, eq=False)
class MotionState:
    """What the trigger remembers from one frame to the next."""

    resting: Thumbnail | None = None
    """The picture when it last moved."""
    resting_since: float = 0.0
    inspected: Thumbnail | None = None
    """The inspected board, for as long as it stays in view."""
    frames_unjudged: int | None = None
    """How long a board that entered an empty picture has gone without a verdict."""


def thumbnail(frame: Image) -> Thumbnail:
    """Reduce `frame`, (H, W, 3), to what the trigger looks at."""
    # Sampling first keeps the cost the same for any camera; averaging then removes noise.
    sampled = cv2.resize(frame, (640, 480), interpolation=cv2.INTER_NEAREST)
    grey = cv2.cvtColor(sampled, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, _SIZE_WH, interpolation=cv2.INTER_AREA).astype(np.float32)


def is_dark(picture: Thumbnail) -> bool:
    """Whether the picture is black, as with the light off or the lens covered."""
    return bool(picture.mean() < _DARK_LEVEL and picture.max() < 3 * _DARK_LEVEL)


def is_grainy(frame: Image) -> bool:
    """Whether most pixels differ from their neighbours, as where a sensor's noise shows."""
    rows = frame[::_CELL]
    return bool((rows[:, 1:] != rows[:, :-1]).mean() > _GRAINY_SHARE)


def board_share(picture: Thumbnail, empty_belt: Thumbnail | None) -> float:
    """The share of the picture that is unlike the empty belt; with none taught, that has detail."""
    shape = (_SIZE_WH[1] // _CELL, _CELL, _SIZE_WH[0] // _CELL, _CELL)
    cells = picture.reshape(shape)
    if empty_belt is None:
        return float((cells.std(axis=(1, 3)) > _DETAIL_LEVELS).mean())
    # Cell statistics rather than pixels, because a belt's weave moves with the belt.
    belt = empty_belt.reshape(shape)
    level = np.abs(cells.mean(axis=(1, 3)) - belt.mean(axis=(1, 3)))
    detail = np.abs(cells.std(axis=(1, 3)) - belt.std(axis=(1, 3)))
    return float(((level > 2 * _CHANGED_LEVELS) | (detail > _DETAIL_LEVELS)).mean())


def advance(
    state: MotionState,
    picture: Thumbnail,
    seconds: float,
    config: SourceConfig,
    empty_belt: Thumbnail | None = None,
) -> tuple[MotionState, MotionEvent | None]:
    """The state after one more frame, taken at `seconds`, and the event that it completes."""
    if board_share(picture, empty_belt) < config.board_share:
        missed = (state.frames_unjudged or 0) >= _PASSING_FRAMES
        return MotionState(frames_unjudged=0), MotionEvent.PASSED_THROUGH if missed else None
    if state.frames_unjudged is not None:
        state = replace(state, frames_unjudged=state.frames_unjudged + 1)
    # A hand, a nudge or a change of light leaves the picture alike; a board moving on does not.
    if state.inspected is not None and not _alike(state.inspected, picture):
        state = replace(state, inspected=None)
    if state.resting is None or _changed_share(state.resting, picture) > config.motion_share:
        return replace(state, resting=picture, resting_since=seconds), None
    if state.inspected is None and seconds - state.resting_since >= config.rest_seconds:
        return replace(state, inspected=picture, frames_unjudged=None), MotionEvent.ARRIVED
    return state, None


def _changed_share(before: Thumbnail, after: Thumbnail) -> float:
    return float((np.abs(after - before) > _CHANGED_LEVELS).mean())


def _alike(first: Thumbnail, second: Thumbnail) -> bool:
    """Whether half the pattern is still in place, by normalised cross-correlation."""
    margin = 3
    patterns = [picture - cv2.blur(picture, (9, 9)) for picture in (first, second)]
    inner = patterns[0][margin:-margin, margin:-margin]
    scores = cv2.matchTemplate(patterns[1], inner, cv2.TM_CCOEFF_NORMED)
    return bool(scores.max() >= _SAME_BOARD_CORRELATION)
