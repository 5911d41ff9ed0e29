from dataclasses import replace

import numpy as np
import pytest

from boards.boxes import intersections
from boards.disturbance import disturb
from boards.errors import DataError
from boards.samples import STARTER_CLASSES
from boards.synthetic import Design, Look, render
from boards.synthetic.defects import damage
from boards.synthetic.shapes import FINE, empty_mask
from tests.support.boards import LOOK, board, design


def test_a_seed_fixes_the_board():
    first, again, other = (render(Design.random(3), Look.random(3), s, 4)[0] for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("label", STARTER_CLASSES[1:])
def test_copper_changes_inside_every_box_and_nowhere_else(label):
    layout = design(1)
    done = damage(np.random.default_rng(0), layout, empty_mask(layout.size_wh), 4, [label], False)
    change = done.copper.astype(int) - layout.copper
    sign = 1 if label in ("short", "spur", "spurious_copper") else -1
    assert done.boxes.labels == (label,) * 4
    for left, top, right, bottom in (done.boxes.xyxy * FINE).astype(int):
        assert (change[top:bottom, left:right] * sign).sum() > 10 * 255
        change[top:bottom, left:right] = 0
    assert not change.any()


@pytest.mark.parametrize("seed", range(8))
def test_boxes_lie_inside_and_apart_at_any_size(seed):
    size_wh = [(96, 96), (333, 211), (200, 500), (640, 480)][seed % 4]
    image, boxes = render(Design.random(seed, size_wh), Look.random(seed), seed, 10)
    assert image.shape == (size_wh[1], size_wh[0], 3)
    assert np.array_equal(boxes.clipped(size_wh).xyxy, boxes.xyxy)
    assert np.count_nonzero(intersections(boxes.xyxy, boxes.xyxy)) == len(boxes)


def test_a_line_scan_has_two_levels():
    image, boxes = render(design(), replace(LOOK, name="line scan"), 0, 12)
    assert set(np.unique(image)) == {0, 255}
    assert boxes and "missing_hole" not in boxes.labels


def test_an_unknown_class_is_named():
    with pytest.raises(DataError, match="scratch"):
        render(design(), LOOK, 0, 1, ["scratch"])


def test_disturbing_moves_boxes_with_the_picture():
    image, boxes = board()
    marked = np.zeros_like(image)
    middle = boxes[[np.abs(boxes.centres_xy - (320, 240)).sum(axis=1).argmin()]]
    left, top, right, bottom = middle.xyxy[0].round().astype(int)
    marked[top:bottom, left:right] = 255
    photo, moved = disturb(marked, middle, seed=3)
    assert np.abs(moved.centres_xy - middle.centres_xy).max() > 3
    centre = np.argwhere(photo[..., 0] > 100).mean(axis=0)[::-1] + 0.5
    assert centre == pytest.approx(moved.centres_xy[0], abs=1)
