import cv2
import numpy as np
import pytest

from boards.images import rescale
from boards.spoiling import expose
from models.image_quality import UnfitPicture, Usual, check_alone
from tests.support.boards import board

BOARD = board()[0]
Y, X = np.indices(BOARD.shape[:2])


def grain(sigma):
    noise = cv2.GaussianBlur(np.random.default_rng(1).normal(0, 1, X.shape), (0, 0), sigma)
    return noise / noise.std()


def picture(levels, tint=(1, 1, 1)):
    return (levels[..., None] * tint).clip(0, 255).astype(np.uint8)


BELTS = {
    "fine": picture(100 + 12 * grain(1)),
    "coarse and green": picture(110 + 15 * grain(1.6), (0.6, 1, 0.4)),
    "lit unevenly": picture((100 + 14 * grain(1.3)) * (1.2 - ((X - 200) / 700) ** 2)),
    "woven": picture(100 + 40 * np.sin(X / 2.5) * np.sin(Y / 2.5) + 6 * grain(1)),
    "studded": picture(70 + 90 * ((X % 24 - 12) ** 2 + (Y % 24 - 12) ** 2 < 40) + 3 * grain(1)),
    "with a rail": picture(90 + 25 * grain(1.3) + 30 * (abs(Y - 90 + X / 15) < 30)),
}


def covered(hidden, colour):
    cover = (colour + 2 * grain(0.5)[..., None]).clip(0, 255)
    share = cv2.GaussianBlur(hidden.astype(float), (0, 0), 8)[..., None]
    return (share * cover + (1 - share) * BOARD).astype(np.uint8)


@pytest.mark.parametrize("belt", BELTS)
def test_an_empty_belt_is_refused_and_a_small_board_on_it_is_not(belt):
    image = BELTS[belt].copy()
    with pytest.raises(UnfitPicture, match="no board is in view"):
        check_alone(image, 1)
    image[170:320, 220:420] = BOARD[170:320, 220:420]
    check_alone(image, 1)


@pytest.mark.parametrize(
    ("hidden", "colour"),
    [
        (Y > 150, (9, 9, 9)),
        (X + Y < 800, (10, 12, 35)),
        (np.hypot(X - 320, Y - 240) < 290, (6, 6, 6)),
        (X > 80, (150, 160, 170)),
    ],
    ids=["cap", "finger", "middle", "tape"],
)
def test_a_mostly_covered_lens_is_refused(hidden, colour):
    with pytest.raises(UnfitPicture, match="is the lens covered"):
        check_alone(covered(hidden, colour), 1)


def test_a_whole_board_on_a_dark_belt_between_rails_is_no_covered_lens():
    image = picture(12 + 2 * grain(0.5) + 40 * (abs(Y - 240) > 215))
    image[170:320, 220:420] = BOARD[170:320, 220:420]
    check_alone(image, 1)


@pytest.mark.parametrize("layout", range(4))
def test_a_large_picture_shrunk_to_a_sixth_is_refused(layout):
    whole = np.tile(board(layout=layout)[0], (4, 5, 1))
    small = cv2.resize(whole, None, fx=1 / 6, fy=1 / 6, interpolation=cv2.INTER_NEAREST)
    with pytest.raises(UnfitPicture, match="too small to show a defect, only 533x320"):
        check_alone(small, 1)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (rescale(BOARD, 0.55), "too small, 352x264 against 640x480"),
        (expose(BOARD, 0.55), "too dark"),
        (covered(X > 210, (150, 160, 170)), "of the usual detail"),
    ],
    ids=["shrunk", "dim", "covered"],
)
def test_earlier_pictures_refuse_what_one_alone_cannot(image, cause):
    usual = Usual.of([check_alone(board(seed)[0], 1) for seed in range(4)])
    usual.check(check_alone(board(9)[0], 1))
    accepted_alone = check_alone(image, 1)
    with pytest.raises(UnfitPicture, match=cause):
        usual.check(accepted_alone)


def test_pictures_of_unlike_products_have_no_usual_look():
    assert Usual.of([check_alone(image, 1) for image in (BOARD, expose(BOARD, 0.6))]) is None
