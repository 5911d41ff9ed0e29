"""A drawn product on a belt, photographed as a line's camera would, and its reference."""

from functools import cache

import cv2
import numpy as np

from boards.images import encode_image
from boards.synthetic import Design, Look, render
from models.folder import STARTER, ModelFolder
from models.reference import teach

BOARD_WH, FRAME_WH = (320, 256), (704, 416)
CENTRE = (352, 208)
CORNERS = np.float32([[0, 0], [320, 0], [320, 256], [0, 256]])


@cache
def bare(mask="deep green", layout=20, defects=0):
    image, boxes = render(Design.random(layout, BOARD_WH), Look.random(0, mask), 1, defects)
    image.flags.writeable = False
    return image, boxes


def with_defects():
    """The board of `bare`, glints and all, with three defects that the starter has classes for."""
    image, (defective, truth) = bare()[0].copy(), bare(defects=3)
    for left, top, right, bottom in truth.xyxy.round().astype(int):
        image[top:bottom, left:right] = defective[top:bottom, left:right]
    return image, truth


@cache
def belt():
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 50, FRAME_WH[::-1]), (0, 0), 1.5)
    image = np.dstack([grain + 120] * 3).clip(0, 255).astype(np.uint8)
    image[:20] = image[-20:] = 190
    return image


def pose_of(seed, degrees=None, centre=None, skew=3):
    rng = np.random.default_rng(seed)
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-2, 2) if degrees is None else degrees, 1)
    centre = centre or CENTRE + rng.uniform(-1, 1, 2) * (70, 20)
    moved = (CORNERS - (160, 128)) @ turn[:, :2].T + centre + rng.uniform(-skew, skew, (4, 2))
    return cv2.getPerspectiveTransform(CORNERS, moved.astype(np.float32))


def laid(board, pose, onto):
    return cv2.warpPerspective(
        board, pose, FRAME_WH, onto.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )


def photo(board, seed, onto=None, **pose):
    rng = np.random.default_rng(seed)
    frame = laid(board, pose_of(seed, **pose), belt() if onto is None else onto)
    lit = frame * rng.uniform(0.9, 1.1) + rng.normal(0, 1.5, frame.shape)
    return lit.clip(0, 255).astype(np.uint8)


def saved(folder, frames):
    paths = [folder / f"good-{number:02}.png" for number in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        path.write_bytes(encode_image(frame, ".png"))
    return paths


def taught(folder, backbone, frames, confirmed=(), **options):
    paths, model = saved(folder, frames), ModelFolder.open(STARTER)
    confirmed = [paths[number] for number in confirmed]
    return teach(paths, backbone, model, confirmed=confirmed, threads=1, **options)
