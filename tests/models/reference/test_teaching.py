"""What teaching learns from good boards, and what it does with bad ones among them."""

import cv2
import numpy as np
import pytest

from boards.boxes import intersections
from boards.errors import DataError
from boards.images import encode_image
from boards.synthetic.unnamed import paint_fault
from models.errors import ModelError
from models.folder import STARTER, ModelFolder
from models.golden.geometry import polygon_mask, projected
from models.inspector import Recipe
from models.reference import find_backbone, teach
from tests.support.boards import starter
from tests.support.references import (
    CENTRE,
    CORNERS,
    FRAME_WH,
    bare,
    belt,
    photo,
    pose_of,
    saved,
    taught,
)

GOOD = bare()[0]


def verdict(frame, reference):
    return starter().inspect(frame, Recipe(reference=reference)).verdict


def stamped(number, place=(120, 130)):
    board = GOOD.copy()
    return cv2.putText(board, str(number * 7919 % 9000 + 1000), place, 0, 0.6, (230, 230, 230), 2)


def test_a_place_that_varies_on_good_boards_may_vary(tmp_path, backbone):
    reference = taught(tmp_path, backbone, [photo(stamped(seed), seed) for seed in range(8)])
    assert verdict(photo(stamped(30), 30), reference) == "pass"
    twice = cv2.putText(stamped(30), "7", (250, 60), 0, 0.6, (230, 230, 230), 2)
    assert verdict(photo(twice, 30), reference) == "fail"
    left, top = np.min(reference.outline, axis=0).astype(int)
    blue, _, red = reference.variation_map()[top + 124, left + 140].astype(int)
    assert red > blue


@pytest.mark.parametrize("bad", [1, 3])
def test_bad_boards_among_the_good_are_left_out_even_with_the_same_fault(tmp_path, backbone, bad):
    marked, fault = paint_fault(GOOD, "splash", 3)
    frames = [photo(marked if seed < bad else GOOD, seed) for seed in range(12)]
    reference = taught(tmp_path, backbone, frames)
    assert [bool(board.problem) for board in reference.boards] == [n < bad for n in range(12)]
    first = reference.boards[0]
    assert first.unusual and "unlike the other good boards at x " in first.problem
    assert intersections(np.array(first.places), fault.warped(pose_of(0)).xyxy).all()
    assert verdict(photo(marked, 31), reference) == "fail"
    assert verdict(photo(GOOD, 32), reference) == "pass"


def test_a_confirmed_board_is_taught_and_blinds_no_other_place(tmp_path, backbone):
    marked = paint_fault(GOOD, "splash", 3)[0]
    frames = [photo(GOOD, seed) for seed in range(7)] + [photo(marked, 7)]
    reference = taught(tmp_path, backbone, frames, confirmed=[7])
    assert [(one.unusual, one.problem) for one in reference.boards] == [(False, "")] * 7 + [
        (True, "")
    ]
    assert verdict(frames[7], reference) == verdict(photo(marked, 31), reference) == "pass"
    assert verdict(photo(paint_fault(GOOD, "splash", 4)[0], 32), reference) == "fail"


def test_a_board_in_another_solder_mask_is_not_taught(tmp_path, backbone):
    other = GOOD[..., [1, 0, 2]].copy()
    frames = [photo(other if seed == 0 else GOOD, seed) for seed in range(8)]
    reference = taught(tmp_path, backbone, frames)
    assert [bool(board.problem) for board in reference.boards] == [True] + [False] * 7


@pytest.mark.parametrize("mask", ["deep green", "black"])
def test_the_outline_is_the_board(tmp_path, backbone, mask):
    frames = [photo(bare(mask)[0], seed) for seed in range(4)]
    (anchor := tmp_path / "anchor.png").write_bytes(encode_image(frames[0], ".png"))
    reference = taught(tmp_path, backbone, frames, anchor=anchor)
    found, true = (
        polygon_mask(np.array(corners), FRAME_WH)
        for corners in (reference.outline, projected(CORNERS, pose_of(0)))
    )
    assert reference.anchored and (found & true).sum() / (found | true).sum() > 0.88


def test_a_corrected_outline_decides_what_is_inspected(tmp_path, backbone):
    frames = [photo(GOOD, seed, centre=CENTRE) for seed in range(2)]
    (anchor := tmp_path / "anchor.png").write_bytes(encode_image(frames[0], ".png"))
    left_half = ((200, 90), (350, 90), (350, 325), (200, 325))
    reference = taught(tmp_path, backbone, frames, anchor=anchor, outline=left_half)
    assert reference.outline == left_half
    verdicts = [
        verdict(photo(cv2.circle(GOOD.copy(), (x, 128), 9, (20, 20, 200), -1), 33), reference)
        for x in (80, 250)
    ]
    assert verdicts == ["fail", "pass"]


def test_pictures_that_cannot_teach_are_left_out_with_the_reason(tmp_path, backbone):
    frames = [photo(GOOD, seed) for seed in range(4)]
    strays = [photo(bare(layout=99)[0], 4), np.zeros_like(frames[0]), frames[0]]
    paths = saved(tmp_path, frames + strays)
    (cut := tmp_path / "cut.jpg").write_bytes(encode_image(frames[1])[:5000])
    (anchor := tmp_path / "anchor.png").write_bytes(encode_image(belt(), ".png"))
    model = ModelFolder.open(STARTER)
    reference = teach([*paths, cut], backbone, model, threads=1, anchor=anchor)
    problems = [board.problem for board in reference.boards]
    assert problems[:4] == [""] * 4 and not reference.anchored
    causes = ("right product", "blank", "copy of good-00.png", "truncated")
    assert all(cause in problem for cause, problem in zip(causes, problems[4:], strict=True))
    assert verdict(photo(GOOD, 34), reference) == "pass"


def test_one_board_is_enough_and_many_make_no_large_reference(tmp_path, backbone):
    frames = [photo(GOOD, seed, centre=CENTRE, degrees=0, skew=0) for seed in range(18)]
    one, many = (taught(tmp_path, backbone, frames[:count]) for count in (1, 18))
    assert verdict(photo(GOOD, 35), one) == "pass"
    assert verdict(photo(paint_fault(GOOD, "splash", 3)[0], 35), one) == "fail"
    assert one.id != many.id
    assert len(many.to_bytes()) < 2 * len(one.to_bytes())


def test_nothing_to_teach_from_is_refused(tmp_path, backbone):
    with pytest.raises(DataError, match="1 to 200"):
        taught(tmp_path, backbone, [])
    with pytest.raises(DataError, match=r"good-00\.png: the image is blank"):
        taught(tmp_path, backbone, [np.zeros((300, 300, 3), np.uint8)])
    with pytest.raises(DataError, match="one product"):
        taught(tmp_path, backbone, [bare(layout=layout)[0] for layout in (20, 21, 22)])


def test_missing_or_wrong_weights_say_what_to_do(tmp_path):
    with pytest.raises(ModelError, match="fedaoi backbone"):
        find_backbone(tmp_path)
    with pytest.raises(ModelError, match="not the weights of"):
        taught(tmp_path, STARTER / "weights.safetensors", [GOOD])
