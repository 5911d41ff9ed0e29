"""One box for each fault, from the measures' maps."""

import numpy as np
import pytest

from models.golden.template import CELL
from models.reference.calibration import Calibration
from models.reference.comparison import STRUCTURE, Distances
from models.reference.regions import unusual_places

CALIBRATION = Calibration({}, {STRUCTURE: 0}, {STRUCTURE: 0.1}, 16)
"""A score of 1 is usual, and one of 2 fails."""


@pytest.mark.parametrize(("between", "spans"), [(2, [(5, 35)]), (0.5, [(5, 10), (30, 35)])])
def test_peaks_are_one_fault_only_if_the_board_is_unusual_all_the_way_between(between, spans):
    cells = np.full((40, 40), 0.5, np.float32)
    cells[10:15, 5:35] = between
    cells[10:15, 5:10], cells[10:15, 30:35] = 9, 8
    scores = Distances({STRUCTURE: cells}, np.ones(cells.shape, bool))
    places = unusual_places(scores, CALIBRATION, 1.6, blur=0)
    assert (places.xyxy / CELL).tolist() == [[left, 10, right, 15] for left, right in spans]


def test_faint_peaks_for_a_second_look_keep_their_own_boxes():
    cells = np.full((40, 40), 0.95, np.float32)
    cells[10:15, 5:10], cells[10:15, 30:35] = 1.1, 1.09
    scores = Distances({STRUCTURE: cells}, np.ones(cells.shape, bool))
    places = unusual_places(scores, CALIBRATION, -1.5, blur=0, most=2)
    assert (places.xyxy / CELL).tolist() == [[5, 10, 10, 15], [30, 10, 35, 15]]
