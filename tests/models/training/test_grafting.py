import numpy as np

from boards.boxes import Boxes, iou
from models.training.grafting import grafted, grafts_from
from models.training.pool import Board, View


def view(image, boxes, golden=None):
    return View(image, golden, boxes, Boxes.of(), None, Boxes.of())


def test_a_fault_moves_to_a_board_of_another_colour_with_its_box_and_without_its_ground():
    green, red = (np.full((200, 300, 3), bgr, np.uint8) for bgr in ((30, 120, 30), (30, 30, 160)))
    faulty = green.copy()
    faulty[50:70, 60:90] = 220
    boxes = Boxes.of(
        [[60, 50, 90, 70], [100, 100, 120, 120], [0, 0, 9, 9]], ["splash", "spur", "splash"]
    )
    grafts = grafts_from([view(faulty, boxes, green), view(faulty, boxes)], ["spur"])
    assert [graft.label for graft in grafts] == ["splash"]

    own = Boxes.of([10, 10, 150, 190], ["short"])
    made = grafted(Board(view(red, own)), grafts, np.random.default_rng(0)).fine
    assert set(made.boxes.labels[1:]) == {"splash"} and (red == red[0, 0]).all()
    assert (iou(made.boxes.xyxy, made.boxes.xyxy) > 0).sum() == len(made.boxes)
    inside = np.zeros(red.shape[:2], bool)
    for left, top, right, bottom in made.boxes[1:].xyxy.astype(int):
        inside[top:bottom, left:right] = True
    changed = np.abs(made.image.astype(int) - red).max(axis=2) > 8
    assert (changed == inside).all()
