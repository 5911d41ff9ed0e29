import numpy as np
import pytest

from models.image_quality.blank import blank_reason
from tests.support.boards import board


@pytest.mark.parametrize(("level", "cause"), [(8, "dark"), (120, "no board"), (250, "white")])
def test_noisy_vignetted_blank_frames_are_recognised(level, cause):
    vignette = 1 - 0.15 * np.linspace(-1, 1, 640)[:, None] ** 2
    frame = level * vignette + np.random.default_rng(0).normal(0, 4, (480, 640, 3))
    frame[100:102, 100:102] = 255
    assert cause in blank_reason(frame.clip(0, 255).astype(np.uint8))


def test_a_dim_board_is_not_blank():
    assert blank_reason(board()[0] // 3) is None
