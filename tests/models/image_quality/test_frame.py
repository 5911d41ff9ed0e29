import cv2
import numpy as np
import pytest

from boards.images import decode_image, encode_image, rescale
from boards.spoiling import BAYER_PATTERNS, mosaic, unwritten
from boards.synthetic import Look, render
from models.image_quality import UnfitPicture, check_alone, check_frame, check_mosaic
from models.inspector import Recipe
from tests.support.boards import board, design, starter

BOARD = board()[0]
SCAN = render(design(), Look.random(0, "line scan"), 0)[0]


def as_jpeg(image):
    return decode_image(encode_image(image, quality=80), "frame")


def flat(level, noise=0):
    grain = np.random.default_rng(0).normal(0, noise, (600, 800, 1))
    return (np.full((600, 800, 3), level) + grain).clip(0, 255).astype(np.uint8)


def captioned(image, text, at_xy, size):
    return cv2.putText(image, text, at_xy, cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, 2)


def belt(degrees):
    y, x = np.indices((600, 800)) - np.array([300, 400])[:, None, None]
    across = np.abs(y * np.cos(np.radians(degrees)) - x * np.sin(np.radians(degrees)))
    rails = (np.abs(across - 205) < 35).astype(np.uint8) * 120
    return flat(70, noise=2) + rails[..., None]


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (captioned(flat(0), "NO INPUT", (280, 310), 1.5), "no signal"),
        (captioned(flat((200, 0, 0)), "Video loss", (300, 310), 1), "no signal"),
        (captioned(flat(4), "CAM 2  14:03:59", (20, 580), 0.7), "blank and dark"),
        (flat(25, noise=10), "too dark"),
        (flat(128, noise=30), "only noise"),
        (belt(0), "no board"),
        (belt(4), "no board"),
    ],
    ids=["no signal", "blue screen", "clock", "dark noise", "static", "belt", "tilted belt"],
)
def test_a_frame_with_no_board_says_what_it_holds(image, cause):
    with pytest.raises(UnfitPicture, match=cause):
        check_alone(as_jpeg(image), 1)


@pytest.mark.parametrize("side", range(4))
@pytest.mark.parametrize("level", [0, 128, 255])
def test_an_unwritten_part_is_measured(level, side):
    with pytest.raises(UnfitPicture, match=r"partly blank: (39|40)%"):
        check_frame(unwritten(BOARD, 0.4, level, side), 1)
    with pytest.raises(UnfitPicture, match="partly blank"):
        check_frame(as_jpeg(unwritten(BOARD, 0.13, level, side)), 1)


def test_lost_packets_in_the_middle_are_an_unwritten_part():
    image = BOARD.copy()
    image[200:248] = (0, 135, 0)
    with pytest.raises(UnfitPicture, match="partly blank: 10%"):
        check_frame(image, 1)


def test_a_scan_may_be_padded_with_white_but_not_cut_off_in_black():
    check_frame(unwritten(SCAN, 0.5, 255, 0), 1)
    with pytest.raises(UnfitPicture, match="partly blank"):
        check_frame(unwritten(SCAN, 0.5, 0, 0), 1)


@pytest.mark.parametrize("level", [0, 90, 255])
@pytest.mark.parametrize("margins", [((120, 120), (0, 0)), ((20, 500), (300, 30))])
def test_bars_and_plain_backgrounds_are_sound(margins, level):
    check_alone(np.pad(BOARD, (*margins, (0, 0)), constant_values=level), 1)


@pytest.mark.parametrize("scale", [1, 0.5])
@pytest.mark.parametrize("pattern", BAYER_PATTERNS)
def test_a_mosaic_is_named_in_any_file_and_at_any_scale(pattern, scale):
    raw, recipe = mosaic(BOARD, pattern), Recipe(scale)
    files = [encode_image(raw, ".png"), encode_image(raw, quality=75), encode_image(raw[..., 0])]
    results = [starter().inspect_bytes(data, "raw", recipe) for data in files]
    for result in (*results, starter().inspect(raw, recipe)):
        assert result.verdict == "error"
        assert "Bayer mosaic" in result.reason


def test_a_monochrome_sensors_row_noise_is_no_mosaic():
    grey = cv2.cvtColor(cv2.cvtColor(BOARD, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    grey[::2] = cv2.add(grey[::2], np.full_like(grey[::2], 8))
    check_mosaic(grey)
    check_mosaic(SCAN)


@pytest.mark.parametrize("pitch", [4, 6, 8, 10])
def test_a_hatched_pour_is_no_mosaic(pitch):
    y, x = np.indices((480, 640)) % pitch
    image = np.full((480, 640, 3), 160, np.uint8)
    image[(y < 3) & (x < 3)] = 70
    check_mosaic(cv2.GaussianBlur(image, (0, 0), 0.4))


@pytest.mark.parametrize("in_colour", [True, False])
def test_a_thumbnail_is_known_by_its_crowded_detail(in_colour):
    panel = np.tile(BOARD, (3, 3, 1))
    if not in_colour:
        panel = cv2.cvtColor(cv2.cvtColor(panel, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    with pytest.raises(UnfitPicture, match="too small to show a defect, only 320x240"):
        check_alone(rescale(panel, 1 / 6), 1)
    check_alone(panel[:240, :320], 1)


def test_size_is_judged_before_the_scale_shrinks_a_picture():
    with pytest.raises(UnfitPicture, match="only 160x120"):
        check_alone(BOARD[:120, :160], 1)
    check_alone(BOARD[:120, :160], 0.5)
