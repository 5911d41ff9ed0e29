import numpy as np

from models.golden.geometry import corners_of, projected
from models.golden.pose_fit import fine_fit

TRUTH = np.array([[1.004, -0.006, 1.5], [0.005, 0.997, -2], [2e-5, -1e-5, 1]])


def test_the_fine_fit_follows_the_board_past_leaning_parts_and_lost_corners():
    corners = corners_of((500, 400))
    for seed in range(20):
        rng = np.random.default_rng(seed)
        start = rng.uniform(0, (500, 400), (150, 2))
        moved = projected(start, TRUTH) + rng.normal(0, 0.15, (150, 2))
        moved[:35] += (4, 2)
        moved[35:55] += rng.uniform(-25, 25, (20, 2))
        found = projected(corners, fine_fit(start, moved))
        assert np.abs(found - projected(corners, TRUTH)).max() < 0.35


def test_points_in_one_line_move_nothing_far():
    start = np.column_stack([np.arange(10.0) * 30, np.full(10, 50)])
    corners = corners_of((300, 100))
    assert np.abs(projected(corners, fine_fit(start, start + 1)) - corners - 1).max() < 0.1
