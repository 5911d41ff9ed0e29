"""Assembled boards as a line shows them: on a belt of their own colour, and close up."""

from itertools import product

import cv2
import numpy as np
import pytest

from boards.boxes import Boxes, iou
from boards.errors import DataError
from boards.synthetic.unnamed import paint_fault
from models.golden import Golden
from models.golden.geometry import polygon_mask
from models.inspector import RESERVED_LABELS, Recipe
from tests.support.assemblies import (
    CHIP,
    FRAME_WH,
    PLUG,
    RELAY,
    assembly,
    belt,
    close_up,
    on_belt,
    pose_of,
)
from tests.support.boards import starter
from tests.support.references import bare, photo, taught


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, backbone):
    frames = [on_belt(seed) for seed in range(12)]
    return Recipe(reference=taught(tmp_path_factory.mktemp("good"), backbone, frames))


def board_in(seed):
    return cv2.warpAffine(assembly(seed)[1], pose_of(seed), FRAME_WH)


def test_the_outline_is_the_board_with_its_plug_and_no_belt(recipe):
    to_frame = starter().inspect(on_belt(20), recipe).to_frame
    corners = np.array(recipe.reference.outline) @ to_frame[:, :2].T + to_frame[:, 2]
    found, true = polygon_mask(corners, FRAME_WH), board_in(20)
    inner = cv2.erode(true, np.ones((3, 3)))  # the outermost pixels are rounding
    assert (found & inner).sum() > 0.998 * inner.sum()
    assert found.sum() < 1.2 * true.sum()


def test_good_boards_pass_either_way_round_beside_dust_and_a_hand(recipe):
    littered = cv2.circle(belt().copy(), (30, 200), 45, (120, 150, 220), cv2.FILLED)
    for x, y in np.random.default_rng(0).integers(0, FRAME_WH, (300, 2)).tolist():
        cv2.circle(littered, (x, y), 2, (220, 220, 220), cv2.FILLED)
    clean, dirty = [], []
    for seed in range(20, 30):
        # Beside the plug, the outline takes in up to 8 px of a belt of the board's own colour.
        onto = cv2.copyTo(belt(), cv2.dilate(board_in(seed), np.ones((17, 17))), littered.copy())
        clean.append(starter().inspect(on_belt(seed), recipe).verdict)
        dirty.append(starter().inspect(on_belt(seed, onto), recipe).verdict)
    assert dirty == clean and clean.count("pass") >= 8


@pytest.mark.parametrize(
    ("part", "change"),
    [(CHIP, {"without": [CHIP]}), (PLUG, {"without": [PLUG]}), (RELAY, {"relay": (190, 190, 235)})],
    ids=["no chip", "no plug", "another colour"],
)
def test_a_missing_or_wrong_part_gets_one_box_that_covers_it(recipe, part, change):
    found = starter().inspect(on_belt(31, **change), recipe).defects
    assert len(found) == 1
    assert iou(found.xyxy, Boxes.of(part, ["part"]).warped(pose_of(31)).xyxy) > 0.45


def test_the_starter_names_no_fault_of_an_assembled_board(recipe):
    assert recipe.reference.is_assembled
    labels = []
    for seed in range(40, 46):
        frame = paint_fault(on_belt(seed), "splash", seed, board_in(seed))[0]
        result = starter().inspect(frame, recipe)
        labels += result.defects.labels + result.near_misses.labels
    assert labels and set(labels) <= set(RESERVED_LABELS)


def test_a_part_that_is_fitted_backwards_is_not_aligned_away(tmp_path, backbone):
    reference = taught(tmp_path, backbone, [close_up(seed) for seed in range(6)])
    for recipe in (Recipe(reference=reference), Recipe(golden=Golden(close_up(0)))):
        assert starter().inspect(close_up(10), recipe).verdict == "pass"
        assert starter().inspect(close_up(10, backwards=True), recipe).verdict == "fail"


def test_one_golden_board_on_a_belt_must_be_whole_too():
    recipe = Recipe(golden=Golden(photo(bare()[0], 0)))
    whole, cut = (photo(bare()[0], 1, centre=(x, 208), degrees=0) for x in (180, 145))
    assert starter().inspect(whole, recipe).verdict == "pass"
    assert "of the board is in the frame" in starter().inspect(cut, recipe).reason


def test_a_row_of_pins_is_not_taken_for_the_opposite_row_of_a_second_board():
    def frame(*tops):
        image = np.full((400, 560, 3), 70, np.uint8)
        for top in tops:
            cv2.rectangle(image, (150, top), (400, top + 110), (60, 125, 30), cv2.FILLED)
            cv2.rectangle(image, (300, top + 45), (325, top + 70), (30, 30, 30), cv2.FILLED)
            for x, y in product((165, 184, 221, 243, 295, 314, 358, 386), (16, 94)):
                cv2.circle(image, (x, top + y), 7, (210, 210, 210), cv2.FILLED)
        return cv2.GaussianBlur(image, (0, 0), 0.7)

    template, check = Golden(frame(150)).at(1)
    assert check.locate(template, frame(140), 1)[1, 2] == pytest.approx(-10, abs=0.5)
    with pytest.raises(DataError, match="second board"):
        check.locate(template, frame(140, 252), 1)


@pytest.mark.parametrize("mask", ["black", "white"])
def test_gold_pads_are_not_taken_for_the_board(mask):
    image = np.full((300, 400, 3), {"black": 35, "white": 225}[mask], np.uint8)
    for x, y in np.random.default_rng(0).integers((120, 90), (330, 250), (25, 2)).tolist():
        cv2.circle(image, (x, y), 8, (70, 150, 220), cv2.FILLED)
    assert polygon_mask(Golden(image).outline, (400, 300)).all()


def test_a_vivid_part_is_not_taken_for_a_black_board():
    image = cv2.rectangle(
        bare("black")[0].copy(), (120, 90), (200, 160), (220, 110, 20), cv2.FILLED
    )
    assert polygon_mask(Golden(image).outline, (320, 256)).all()


def test_a_part_of_the_belts_colour_at_the_edge_is_inside_the_outline():
    board = cv2.rectangle(bare()[0].copy(), (130, 200), (190, 256), (120, 120, 120), cv2.FILLED)
    frame = photo(board, 0, centre=(352, 208), degrees=0, skew=0)
    inside = polygon_mask(Golden(frame).outline, frame.shape[1::-1])
    assert inside[285:330, 325:380].all() and inside.mean() < 0.35
