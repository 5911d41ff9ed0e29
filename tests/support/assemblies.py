"""A drawn assembly on a belt of its own colour between rails, and a close-up of one part."""

from functools import cache

import cv2
import numpy as np

from boards.synthetic.unnamed import paint_fault
from models.frame import Frame

FRAME_WH = 560, 400
MASK = 60, 125, 30
CHIP, PLUG, RELAY = (110, 45, 160, 95), (225, 50, 275, 90), (30, 40, 75, 100)
"""As xyxy on the board, which is 250x140. The plug sticks out over its edge."""


def _filled(image, xyxy, colour):
    cv2.rectangle(image, xyxy[:2], xyxy[2:], colour, cv2.FILLED)


def assembly(seed, without=(), relay=(190, 225, 235)):
    """The board with a margin for the plug, and its mask. Parts sit and shine anew on each."""
    layout, rng = np.random.default_rng(1), np.random.default_rng(seed)
    image, mask = np.zeros((141, 280, 3), np.uint8), np.zeros((141, 280), np.uint8)
    image[:, :251], mask[:, :251] = np.add(MASK, 14), 1
    for x in range(10, 245, 14):
        for y in (9, 131):
            cv2.circle(image, (x, y), 4, (200, 205, 205), cv2.FILLED)
    for _ in range(90):
        x, y = (layout.integers((8, 20), (225, 115)) + rng.integers(-3, 4, 2)).tolist()
        _filled(image, (x, y, x + 12, y + 5), [int(rng.integers(150, 240))] * 3)
        _filled(image, (x + 3, y, x + 9, y + 5), rng.integers(30, 170, 3).tolist())
    for part, colour in ((CHIP, (35, 33, 33)), (PLUG, (215, 215, 215)), (RELAY, relay)):
        if part not in without:
            _filled(image, part, colour)
            _filled(mask, part, 1)
    return image, mask


@cache
def belt():
    image = np.full((*FRAME_WH[::-1], 3), MASK, np.uint8)
    image[:45] = image[-45:] = 185
    for x in range(20, FRAME_WH[0], 70):
        for y in (22, FRAME_WH[1] - 22):
            cv2.circle(image, (x, y), 9, (50, 50, 50), cv2.FILLED)
    return image


def pose_of(seed):
    """Anywhere on the belt, either way round."""
    rng = np.random.default_rng([seed, 1])
    pose = cv2.getRotationMatrix2D((125, 70), 180 * (seed % 2) + rng.uniform(-6, 6), 1)
    pose[:, 2] += (155, 130) + rng.uniform(-1, 1, 2) * (60, 25)
    return pose


def _photographed(image, seed):
    rng = np.random.default_rng([seed, 2])
    lit = cv2.GaussianBlur(image, (0, 0), 0.7) * rng.uniform(0.92, 1.05)
    return (lit + rng.normal(0, 1.5, image.shape)).clip(0, 255).astype(np.uint8)


def on_belt(seed, onto=None, **options):
    image, mask = (
        cv2.warpAffine(one, pose_of(seed), FRAME_WH) for one in assembly(seed, **options)
    )
    return _photographed(cv2.copyTo(image, mask, (belt() if onto is None else onto).copy()), seed)


def splashed(recipe, seed):
    board = recipe.locate(Frame.of_array(image := on_belt(seed)), 1)
    inside = cv2.erode(board.template.board_in_frame(board.pose, FRAME_WH), np.ones((15, 15)))
    return paint_fault(image, "splash", seed, inside)


def close_up(seed, backwards=False):
    """A part on a regular pattern of holes, which looks the same either way round."""
    image = np.full((320, 320, 3), (90, 120, 190), np.uint8)
    for x, y in np.ndindex(7, 7):
        cv2.circle(image, (10 + 50 * x, 10 + 50 * y), 11, (30, 30, 35), cv2.FILLED)
    _filled(image, (105, 60, 215, 160), (28, 28, 28))
    for x in (115, 160, 205):
        cv2.line(image, (x, 160), (x, 255), (205, 205, 205), 7)
    shift = np.column_stack([np.eye(2), np.random.default_rng(seed).uniform(-5, 5, 2)])
    image = image[::-1, ::-1].copy() if backwards else image
    moved = cv2.warpAffine(image, shift, (320, 320), borderMode=cv2.BORDER_REPLICATE)
    return _photographed(moved, seed)
