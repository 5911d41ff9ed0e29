"""The cascade's first test may clear only what the whole comparison would pass."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from boards.boxes import Boxes
from boards.disturbance import disturb
from boards.spoiling import spoil
from boards.synthetic import Design, Look, render
from boards.synthetic.unnamed import KINDS, paint_fault
from models.inspector import Recipe
from tests.support.boards import starter
from tests.support.references import taught

DESIGN, LOOK = Design.random(20, (512, 384)), Look.random(0, "deep green")


def photo(board, seed):
    soft = cv2.GaussianBlur(board, (0, 0), 0.8)
    return disturb(
        np.pad(soft, ((40, 40), (40, 40), (0, 0)), constant_values=70), Boxes.of(), seed
    )[0]


GOOD = render(DESIGN, LOOK, 1)[0]


@pytest.fixture(scope="module")
def reference(tmp_path_factory, backbone):
    return taught(tmp_path_factory.mktemp("good"), backbone, [photo(GOOD, n) for n in range(8)])


def test_good_boards_are_cleared_either_way_round_at_the_pose_of_the_full_search(reference):
    frames = [photo(GOOD, seed) for seed in range(20, 26)]
    frames += [np.ascontiguousarray(frame[::-1, ::-1]) for frame in frames[:2]]
    recipe = Recipe(reference=reference)
    results = [starter().inspect(frame, recipe) for frame in frames]
    assert {result.verdict for result in results} == {"pass"}
    assert sum(result.anomaly_score == 0 for result in results[:6]) >= 5
    for frame, quick in list(zip(frames, results, strict=True))[1::5]:
        assert quick.anomaly_score == 0
        full = starter().inspect(frame, replace(recipe, skip_unchanged=False))
        assert full.anomaly_score > 0
        assert quick.to_frame @ (300, 230, 1) == pytest.approx(full.to_frame @ (300, 230, 1), abs=1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fading_fault_is_cleared_only_under_8_levels_or_if_it_would_pass(reference, kind):
    painted = paint_fault(GOOD, kind, 3)[0]
    assert reference.clear(photo(painted, 30)) is None
    for share in (0.5, 0.3, 0.2, 0.1, 0.05, 0):
        frame = photo(cv2.addWeighted(painted, share, GOOD, 1 - share, 0), 30)
        if reference.clear(frame) is not None:
            break
    assert reference.clear(frame) is not None
    invisible = share * cv2.absdiff(painted, GOOD).max() < 8
    full = Recipe(reference=reference, skip_unchanged=False)
    assert invisible or starter().inspect(frame, full).verdict == "pass"


def test_no_named_defect_and_no_other_mask_is_cleared(reference):
    for seed in range(12):
        board, truth = render(DESIGN, LOOK, 100 + seed, defects=1)
        assert truth and reference.clear(photo(board, seed)) is None
    assert reference.clear(photo((GOOD * (1, 0.75, 1)).astype(np.uint8), 31)) is None


def test_a_zone_is_left_out_and_a_spoiled_picture_is_still_an_error(reference):
    painted, fault = paint_fault(GOOD, "splash", 3)
    zone = tuple((fault.xyxy[0] + 40 + (-30, -30, 30, 30)).tolist())
    assert reference.clear(photo(painted, 32), [zone]) is not None
    for spoiled in (spoil(photo(GOOD, 33), "defocus", 4, 0), spoil(photo(GOOD, 33), "dim", 0.3, 0)):
        assert starter().inspect(spoiled, Recipe(reference=reference)).verdict == "error"
