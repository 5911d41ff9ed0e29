"""Panels of two rows and three columns, with codes and crosses on them."""

import cv2
import numpy as np
import zxingcpp

from boards.images import encode_image
from boards.synthetic import Design, Look, render
from boards.synthetic.panel import panel_of

BOARD_WH = (400, 320)
CODE_ZONE = [8, 8, 108, 108]
"""In a board that has been cut out."""


def stamp(image, text, left, top):
    code = np.array(zxingcpp.create_barcode(text, zxingcpp.DataMatrix).to_image(scale=4))
    image[top : top + 80, left : left + 80] = 255
    image[top + 6 :, left + 6 :][: len(code), : code.shape[1]] = code[..., None]


def side(design=3, defects=0):
    """One board, with its defects' boxes."""
    return render(Design.random(design, BOARD_WH), Look.random(0, "deep green"), 0, defects)


def panel(design=3, faulty=None, codes=(), crossed=(), turned=(), rail_code=""):
    """The picture and its layout. `faulty` is a picture for each of some positions, from 1."""
    boards = []
    for number in range(1, 7):
        board = (faulty or {}).get(number, side(design)[0]).copy()
        if number <= len(codes) and codes[number - 1]:
            stamp(board, codes[number - 1], 10, 10)
        if number in crossed:
            cv2.line(board, (40, 30), (350, 290), (15, 15, 15), 12)
            cv2.line(board, (360, 50), (50, 280), (15, 15, 15), 12)
        boards.append(cv2.flip(board, -1) if number in turned else board)
    picture, boxes = panel_of(boards, 3)
    if rail_code:
        stamp(picture, rail_code, 600, 6)
    turns = [180 * (number in turned) for number in range(1, 7)]
    return picture, [{"xyxy": box, "turn": turn} for box, turn in zip(boxes, turns, strict=True)]


def png(image):
    return encode_image(image, ".png")


def lay_out(running, name, picture, positions, golden=True, ignore=()):
    route = f"/api/products/{name}"
    running.send("PUT", route, {})
    running.send("PUT", f"{route}/panel/picture", png(picture))
    running.send("PUT", f"{route}/panel", {"positions": positions})
    if golden:
        running.send("PUT", f"{route}/golden", png(picture))
    running.send("PUT", route, {"ignore": list(ignore)})
