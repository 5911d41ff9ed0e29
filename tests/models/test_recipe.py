from dataclasses import replace

import cv2
import numpy as np

from models.inspector import Recipe
from tests.support.boards import starter
from tests.support.references import CENTRE, bare, photo, taught


def test_a_faint_mark_fails_only_in_a_critical_zone(tmp_path, backbone):
    good = bare()[0]
    usual = Recipe(reference=taught(tmp_path, backbone, [photo(good, seed) for seed in range(6)]))

    def marked(strength):
        spot = cv2.circle(np.zeros(good.shape[:2]), (160, 130), 9, strength, cv2.FILLED)[..., None]
        return photo((good * (1 - spot) + spot * 255).astype(np.uint8), 50, centre=CENTRE)

    plain = starter().inspect(marked(0.5), usual)
    on_golden = plain.defects.warped(cv2.invertAffineTransform(plain.to_frame)).xyxy[0]
    here, elsewhere = (
        replace(usual, critical=(tuple(on_golden + np.array([-10, -10, 10, 10]) + shift),))
        for shift in (0, 70)
    )
    fainter = (marked(0.5 * 0.85**step) for step in range(1, 30))
    faint = next(one for one in fainter if starter().inspect(one, usual).verdict == "pass")
    assert starter().inspect(faint, here).verdict == "fail"
    assert starter().inspect(faint, elsewhere).verdict == "pass"
    assert starter().inspect(marked(0), here).verdict == "pass"
