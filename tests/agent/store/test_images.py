"""The pictures that a station stores."""

import numpy as np

from agent.store.images import encoded
from boards.images import decode_image


def test_a_stored_frame_keeps_the_colour_of_a_thin_track():
    frame = np.full((32, 32, 3), (30, 110, 20), np.uint8)
    frame[:, 15] = 60, 150, 220
    stored = decode_image(encoded(frame), "stored.jpg")
    assert np.abs(stored.astype(int) - frame).max() < 10
