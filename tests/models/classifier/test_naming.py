"""Which calls get which name, and which box."""

import cv2
import numpy as np
import pytest

from boards.boxes import Boxes, iou
from models.classifier import Classifier, Scene
from models.classifier.classifier import Naming

NAMES = ("mouse_bite", "pin_hole")
BLANK = Scene(np.zeros((64, 64, 3), np.uint8), None, 1)


@pytest.mark.parametrize(
    ("called", "resemblance", "named"),
    [
        ("unknown", (0.50, 0.52), "pin_hole"),
        ("unknown", (0.40, 0.42), "unknown"),
        ("mouse_bite", (0.66, 0.70), "mouse_bite"),
        ("mouse_bite", (0.50, 0.70), "pin_hole"),
        ("mouse_bite", (0.20, 0.55), "mouse_bite"),
        ("spur", (0.66, 0.70), "pin_hole"),
    ],
)
def test_the_detectors_name_gives_way_only_to_a_clearly_likelier_one(
    monkeypatch, called, resemblance, named
):
    naming = Naming(NAMES, np.array([resemblance], np.float32), 0.5)
    monkeypatch.setattr(Classifier, "naming", lambda *_: naming)
    calls = Boxes.of([8, 8, 40, 40], [called])
    found = Classifier(None, None, None).named(BLANK, calls, np.array([True]), ["unknown"])
    assert found.labels == (named,)


def test_a_stains_box_is_not_only_that_of_the_bright_pad_under_it():
    golden = np.full((128, 128, 3), (30, 30, 130), np.uint8)
    golden[50:66, 50:66] = 230
    opacity = cv2.circle(np.zeros((128, 128), np.float32), (64, 64), 24, 0.3, -1)[..., None]
    image = (golden + opacity * (np.array([20, 45, 75]) - golden)).astype(np.uint8)
    found = Scene(image, golden, 1).changed_parts(Boxes.of([16, 16, 112, 112], ["unknown"]))
    assert iou(found.xyxy, np.array([[40, 40, 89, 89]], np.float32)).item() > 0.7


def test_a_margin_widens_the_box_but_not_past_the_picture():
    golden = np.full((64, 64, 3), 100, np.uint8)
    image = golden.copy()
    image[:20, 20:40] = 200
    scene, call = Scene(image, golden, 1), Boxes.of([8, 0, 56, 40], ["unknown"])
    tight, wide = (scene.changed_parts(call, margin).xyxy[0] for margin in (0, 0.25))
    assert wide[1] == 0
    assert wide[2] - wide[0] == pytest.approx(1.5 * (tight[2] - tight[0]))
