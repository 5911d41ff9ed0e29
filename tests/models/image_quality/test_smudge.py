from dataclasses import replace

import cv2
import numpy as np

from boards.spoiling import defocus
from models.golden import Golden
from models.inspector import Recipe
from tests.support.boards import board, starter

RECIPE = Recipe(golden=Golden(board(50, 0)[0]))


def smudged(image, centre_xy, radius=60):
    spot = cv2.circle(np.zeros(image.shape[:2], np.float32), centre_xy, radius, 1, cv2.FILLED)
    share = cv2.GaussianBlur(spot, (0, 0), 15)[..., None]
    return (share * defocus(image, 3) + (1 - share) * image).astype(np.uint8)


def test_a_board_does_not_pass_under_a_smudge_unless_that_place_is_ignored():
    good = board(51, 0)[0]
    assert starter().inspect(good, RECIPE).verdict == "pass"
    results = [starter().inspect(smudged(good, (x, 240)), RECIPE) for x in (160, 320, 480)]
    assert "pass" not in [result.verdict for result in results]
    assert any("part of the image is out of focus" in result.reason for result in results)
    ignoring = replace(RECIPE, ignore=((220, 140, 420, 340),))
    assert starter().inspect(smudged(good, (320, 240)), ignoring).verdict == "pass"
