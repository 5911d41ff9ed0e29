import numpy as np
import pytest

from boards.spoiling import SPOILINGS, defocus, glare, mosaic, smear, spoil, unwritten
from tests.support.boards import board


def spread_of(image):
    """The covariance of a blurred dot, as (xx, xy, yy)."""
    weights = image[..., 0].ravel() / image[..., 0].sum()
    y, x = (axis.ravel() - 20 for axis in np.indices((41, 41)))
    return weights @ (x * x), weights @ (x * y), weights @ (y * y)


DOT = np.pad(np.full((1, 1, 3), 255, np.uint8), ((20, 20), (20, 20), (0, 0)))


@pytest.mark.parametrize("disc", [False, True])
def test_both_kinds_of_defocus_have_the_stated_spread(disc):
    assert spread_of(defocus(DOT, 1.5, disc)) == pytest.approx((2.25, 0, 2.25), abs=0.3)


@pytest.mark.parametrize(("degrees", "spread"), [(0, (10, 0, 0)), (90, (0, 0, 10)), (45, (5,) * 3)])
def test_a_smear_has_the_stated_length_and_angle(degrees, spread):
    assert spread_of(smear(DOT, 11, degrees)) == pytest.approx(spread, abs=0.4)


def test_glare_is_white_out_to_its_radius():
    row = glare(np.zeros((41, 41, 3), np.uint8), (20, 20), 10)[20, :, 0]
    assert (row[20], row[30], row[40]) == (255, 255, 13)


def test_each_side_can_be_unwritten():
    image = np.full((4, 4, 3), 9, np.uint8)
    edges = [np.argwhere(unwritten(image, 0.25, 0, side)[..., 0] == 0).mean(0) for side in range(4)]
    assert np.array(edges).tolist() == [[3, 1.5], [1.5, 0], [0, 1.5], [1.5, 3]]


def test_a_mosaic_keeps_one_colour_of_each_pixel():
    raw = mosaic(np.full((2, 2, 3), (1, 2, 3), np.uint8), "GRBG")
    assert raw[..., 0].tolist() == raw[..., 2].tolist() == [[2, 3], [1, 2]]


@pytest.mark.parametrize("kind", SPOILINGS)
def test_a_seed_gives_the_same_picture_again(kind):
    image, strength = board()[0], SPOILINGS[kind].strengths[1]
    first, second = (spoil(image, kind, strength, 3) for _ in range(2))
    assert np.array_equal(first, second)
    assert not np.array_equal(first, image)
