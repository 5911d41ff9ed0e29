import cv2
import numpy as np
import pytest

from boards.boxes import Boxes
from boards.disturbance import disturb
from boards.images import rescale
from boards.spoiling import defocus, expose, glare, smear, spoil
from boards.synthetic import Look, render
from models.golden import Golden
from models.image_quality import Norms, UnfitPicture, check_alone, measure
from models.inspector import Recipe
from tests.support.boards import board, design, starter

BOARD, CLEAN = board()[0], board(50, 0)[0]
RECIPES = {"alone": Recipe(), "golden": Recipe(golden=Golden(CLEAN))}


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(
    ("kind", "strength", "cause"),
    [
        ("defocus", 2.5, "out of focus"),
        ("defocus", 8, "out of focus"),
        ("smear", 9, "smeared"),
        ("smear", 25, "smeared"),
        ("dim", 0.25, "too dark"),
        ("overexposure", 6, "overexposed"),
        ("glare", 0.3, "glare"),
        ("unwritten", 0.5, "partly blank"),
        ("thumbnail", 128, "too small"),
    ],
)
def test_a_spoiled_picture_is_an_error_that_names_the_cause(kind, strength, cause, recipe):
    for seed in range(3):
        result = starter().inspect(spoil(BOARD, kind, strength, seed), RECIPES[recipe])
        assert result.verdict == "error"
        assert cause in result.reason
        assert "right product" not in result.reason


@pytest.mark.parametrize("degrees", range(0, 180, 25))
def test_a_smear_is_found_at_any_angle(degrees):
    with pytest.raises(UnfitPicture, match="smeared"):
        check_alone(smear(BOARD, 13, degrees), 1)


@pytest.mark.parametrize("mask", ["black", "white", "line scan", "yellow", "bare copper"])
def test_sound_boards_of_any_colour_are_accepted(mask):
    look = Look.random(1, mask)
    first, second = (render(design(), look, seed, defects=seed)[0] for seed in (0, 3))
    check_alone(second, 1)
    check_alone(rescale(second, 2), 2)
    Norms.of([measure(first)]).check(measure(second))


def test_parallel_tracks_are_no_smear():
    cable = BOARD.copy()
    cable[:, 160:] = cable[:, 160:161]
    check_alone(cable, 1)


def test_a_white_label_is_no_glare():
    image = BOARD.copy()
    image[150:270, 200:360] = 255
    assert measure(image).exposure.glare == 0
    spot = glare(np.full_like(BOARD, (0, 90, 0)), (320, 240), 60)
    assert measure(spot).exposure.glare == pytest.approx(np.pi * 62**2 / (640 * 480), rel=0.05)


def test_a_veil_of_stray_light_is_an_error():
    with pytest.raises(UnfitPicture, match="nothing in it is dark"):
        check_alone(expose(BOARD, 0.5, veil=145), 1)


def test_blur_lowers_the_fine_band_whatever_the_exposure():
    fine = measure(BOARD).sharpness.fine
    assert measure(expose(BOARD, 0.5)).sharpness.fine == pytest.approx(fine, abs=0.05)
    assert measure(defocus(BOARD, 1)).sharpness.fine == pytest.approx(fine - 1, abs=0.25)


def test_only_the_masked_board_is_measured():
    frame = np.hstack([expose(defocus(CLEAN, 3), 0.4), BOARD])
    mask = np.zeros(frame.shape[:2], np.uint8)
    mask[:, 640:] = 255
    assert measure(frame, mask).sharpness == measure(BOARD).sharpness
    with pytest.raises(UnfitPicture, match="too dark"):
        Norms.of([measure(CLEAN)]).check(measure(frame, ~mask))
    assert measure(frame, mask * 0) == measure(frame)


@pytest.mark.parametrize("shape", [(1, 1), (33, 900), (900, 40)])
def test_a_picture_of_any_shape_is_measured(shape):
    assert measure(np.full((*shape, 3), 70, np.uint8)).exposure.level == 70


def test_good_boards_set_closer_limits_than_none():
    dim = expose(BOARD, 0.55)
    check_alone(dim, 1)
    with pytest.raises(UnfitPicture, match="too dark"):
        Norms.of([measure(CLEAN)]).check(measure(dim))


def test_a_product_whose_good_boards_are_all_soft_may_be_soft():
    Norms.of([measure(defocus(CLEAN, 3))]).check(measure(defocus(BOARD, 3)))


@pytest.mark.parametrize("sharp_boards", [1, 5])
def test_one_soft_good_board_does_not_switch_the_focus_check_off(sharp_boards):
    norms = Norms.of([measure(CLEAN)] * sharp_boards + [measure(defocus(CLEAN, 4))])
    with pytest.raises(UnfitPicture, match="out of focus"):
        norms.check(measure(defocus(BOARD, 2.5)))


def test_a_white_connector_in_more_light_is_no_glare():
    """It clips and blooms as a reflection does, but the good board is pale there already."""
    disc = cv2.circle(np.zeros(CLEAN.shape[:2], np.float32), (200, 150), 60, 1, cv2.FILLED)
    lit, dull = (
        (CLEAN + cv2.GaussianBlur(disc, (0, 0), sigma)[..., None] * (level - CLEAN.astype("f")))
        .clip(0, 255)
        .astype(np.uint8)
        for sigma, level in ((16, 330), (1, 220))
    )
    with pytest.raises(UnfitPicture, match="glare"):
        Norms.of([measure(CLEAN)]).check(measure(lit))
    Norms.of([measure(dull)]).check(measure(lit))


@pytest.mark.parametrize("scale", [0.5, 1, 2])
def test_a_new_photo_of_a_backlit_board_is_admitted_at_any_scale(scale):
    backlit = np.pad(CLEAN, ((100, 100), (100, 100), (0, 0)), constant_values=255)
    golden = Golden(backlit)
    for seed in range(3):
        golden.admit(rescale(disturb(backlit, Boxes.of(), seed)[0], scale), scale)


@pytest.mark.parametrize("colour", [(255, 255, 255), (15, 15, 15)], ids=["splash", "burn"])
def test_a_gross_defect_fails_and_is_no_error(colour):
    image = cv2.circle(CLEAN.copy(), (300, 220), 70, colour, cv2.FILLED)
    assert starter().inspect(disturb(image, Boxes.of(), 1)[0], RECIPES["golden"]).verdict == "fail"
