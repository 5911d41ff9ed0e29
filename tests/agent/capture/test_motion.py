import numpy as np
import pytest

from agent.capture.config import SourceConfig
from agent.capture.motion import MotionEvent, MotionState, advance, thumbnail
from boards.synthetic import Design, Look, render
from tests.support.camera import belt
from tests.support.station import SIZE_WH, board_image

BOARD = board_image()
EMPTY = [belt()] * 6
ENTERING = [belt(BOARD, left) for left in range(-480, 80, 80)]
RESTING = [belt(BOARD)] * 8
LEAVING = [belt(BOARD, left) for left in range(160, 720, 80)]


def events(frames, empty_belt=None):
    state, found, rng = MotionState(), [], np.random.default_rng(0)
    for number, frame in enumerate(frames):
        picture = thumbnail(frame)
        picture += rng.normal(0, 1.5, picture.shape).astype(np.float32)
        state, event = advance(state, picture, number / 10, SourceConfig(), empty_belt)
        found += [event] if event else []
    return found


def test_an_empty_belt_gives_nothing_even_as_the_light_changes():
    assert events([belt(level=level) for level in (70, 110, 160) for _ in range(8)]) == []


@pytest.mark.parametrize("seed", range(6))
def test_each_board_gives_one_event(seed):
    board = render(Design.random(seed, SIZE_WH), Look.random(seed), seed)[0]
    lefts = [*range(-480, 80, 80), *[80] * 20, *range(160, 720, 80)]
    assert events((EMPTY + [belt(board, left) for left in lefts]) * 2) == [MotionEvent.ARRIVED] * 2


def test_boards_nose_to_tail_are_told_apart():
    pair = np.hstack([BOARD, BOARD])
    moving_on = [belt(pair, left) for left in range(-400, 80, 60)]
    assert events(RESTING + moving_on + [belt(pair, 80)] * 8) == [MotionEvent.ARRIVED] * 2


def test_a_hand_a_nudge_or_dimming_does_not_inspect_a_board_again():
    hand = belt(BOARD)
    hand[250:, 200:380] = (120, 150, 200)
    dimmed = (belt(BOARD) * 0.7).astype(np.uint8)
    disturbed = [hand] * 6 + RESTING + [belt(BOARD, 86)] * 8 + [dimmed] * 8
    assert events(EMPTY + ENTERING + RESTING + disturbed) == [MotionEvent.ARRIVED]


def test_a_board_that_never_rests_is_reported():
    assert events(EMPTY + ENTERING + LEAVING + EMPTY) == [MotionEvent.PASSED_THROUGH]


def test_a_patterned_belt_can_be_taught():
    patterned = belt()
    patterned[::16] = patterned[1::16] = patterned[2::16] = 200
    loaded = patterned.copy()
    loaded[30:390, 80:560] = BOARD
    assert events([patterned] * 8) == [MotionEvent.ARRIVED]
    assert events([patterned] * 8 + [loaded] * 8, thumbnail(patterned)) == [MotionEvent.ARRIVED]
