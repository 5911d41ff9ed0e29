import cv2
import numpy as np
import pytest

from models.image_quality.focus import focus_of
from tests.support.assemblies import assembly


@pytest.mark.parametrize("tiles", [1, 6])
def test_the_reading_follows_blur_but_not_light_turn_noise_or_the_belt(tiles):
    image, mask = assembly(0)
    image = np.tile(cv2.GaussianBlur(image, (0, 0), 0.8), (tiles, tiles, 1))
    mask = np.tile(mask, (tiles, tiles))
    usual, noise = focus_of(image, mask), np.random.default_rng(0).normal(0, 1, image.shape)
    beside = cv2.dilate(mask, np.ones((7, 7))) == 0
    for same in [
        focus_of(cv2.convertScaleAbs(image, alpha=0.7), mask),
        focus_of(np.rot90(image).copy(), np.rot90(mask).copy()),
        focus_of((image + noise).clip(0, 255).round().astype(np.uint8), mask),
        focus_of(np.where(beside[..., None], 255, image).astype(np.uint8), mask),
    ]:
        assert same == pytest.approx(usual, rel=0.05)
    assert focus_of(cv2.GaussianBlur(image, (0, 0), 0.8), mask) < 0.85 * usual
