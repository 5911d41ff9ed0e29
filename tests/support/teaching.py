"""Teaching a running station's products from drawn boards."""

from functools import cache

import cv2
import numpy as np

from boards.images import encode_image
from rig.mosquitto import wait_for
from tests.support.station import SIZE_WH, board_file, board_image

GOOD_SEEDS = range(100, 104)
GOOD = board_file(GOOD_SEEDS[0])
"""Sure to pass. Any other drawn board has dust of its own, and may be a false reject."""
STAIN_XY = (250, 170)
STAIN_ZONE = [230, 150, 270, 190]
STAIN = {"label": "unknown", "xyxy": STAIN_ZONE}


@cache
def stained(number=0):
    """One of the good boards with a pale stain, which no class of the starter describes."""
    opacity = cv2.circle(np.zeros(SIZE_WH[::-1]), STAIN_XY, 14, 0.25, -1)
    opacity = cv2.GaussianBlur(opacity, (0, 0), 3)[..., None]
    image = board_image(GOOD_SEEDS[number]) * (1 - opacity) + opacity * (200, 120, 160)
    return encode_image(image.astype(np.uint8))


def covers_stain(defect):
    left, top, right, bottom = defect["xyxy"]
    return left < STAIN_XY[0] < right and top < STAIN_XY[1] < bottom


def add_good(running, data, name="good.jpg", product="default"):
    path = f"/api/products/{product}/good-boards"
    return running.http.put(path, content=data, params={"file_name": name})


def teaching(running, state="taught", product="default"):
    """The product's teaching, once it is in that state."""
    path = f"/api/products/{product}/teaching"

    def reached():
        now = running.get(path)
        assert now["state"] != "failed" or state == "failed", now["problem"]
        return now["state"] == state and now

    return wait_for(reached, 180)


def proof(running, state="live", product="default"):
    """The product's proof, once its changes are in that state."""

    def reached():
        now = running.get(f"/api/products/{product}/proof")
        assert now["state"] != "failed", now["problem"]
        return now["state"] == state and now

    return wait_for(reached, 180)


def teach(running, seeds=GOOD_SEEDS, product="default"):
    for seed in seeds:
        add_good(running, board_file(seed), f"good-{seed}.jpg", product).raise_for_status()
    return teaching(running, product=product)
