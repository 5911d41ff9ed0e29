"""Boards with painted faults, and naming them at a running station."""

from functools import cache

import cv2
import numpy as np

from boards.boxes import Boxes, intersections
from boards.images import encode_image
from rig.mosquitto import wait_for
from tests.support.station import SIZE_WH, board_image
from tests.support.teaching import GOOD_SEEDS

LEARNING = {"niceness": 0, "alone": {"new_labels": 1000, "new_class_boards": 1000}}
"""Names are learnt, and no detector is trained."""


@cache
def painted(kind, seed):
    """The file of a good board with a `splash` or a `scratch` too plain to miss, and its box."""
    rng, mask = np.random.default_rng(seed), np.zeros(SIZE_WH[::-1], np.uint8)
    centre = rng.integers((120, 100), (360, 260)).tolist()
    axes = rng.integers(*{"splash": ((12, 9), (17, 12)), "scratch": ((28, 1), (38, 3))}[kind])
    cv2.ellipse(mask, centre, axes.tolist(), rng.uniform(0, 180), 0, 360, 1, -1)
    image = board_image(GOOD_SEEDS[seed % len(GOOD_SEEDS)]).copy()
    image[mask > 0] = (225, 215, 210) if kind == "splash" else (30, 90, 235)
    left, top, width, height = cv2.boundingRect(mask)
    return encode_image(image), Boxes.of([[left, top, left + width, top + height]], [kind])


def call_on(board, fault):
    """The board's call on the painted fault."""
    calls = Boxes.from_json(board["defects"])
    return board["defects"][int(intersections(fault.xyxy, calls.xyxy).argmax())]


def name_faults(running, kind, seeds, name=None):
    """Inspect a board for each seed, and name its call. Returns the boards and their labels."""
    named = []
    for data, fault in (painted(kind, seed) for seed in seeds):
        board = running.inspect(data)
        box = {"label": name or kind, "xyxy": call_on(board, fault)["xyxy"]}
        named.append((board, running.label(board, [box], new_names=True).raise_for_status().json()))
    return named


def learnt(running):
    """The classifier's status, once it has taken in every label."""

    def settled():
        status = running.get("/api/names/classifier")
        assert not status["problem"]
        return not (status["learning"] or status["pending"]) and status

    return wait_for(settled, 180)
