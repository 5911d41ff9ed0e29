from dataclasses import replace

import cv2
import numpy as np

from models.inspector import Recipe
from models.reference.critical import critical_limits
from tests.support.boards import starter
from tests.support.references import CENTRE, bare, photo, taught


def test_a_faint_mark_fails_only_in_a_critical_zone_whatever_is_taught_later(tmp_path, backbone):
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

    # Boards that differ elsewhere raise the limits, but not those that the zone was marked with.
    blotched = [
        cv2.circle(good.copy(), (60 + 40 * seed, 220), 7, (255, 255, 255), cv2.FILLED)
        for seed in range(6)
    ]
    pictures = [photo(board, seed) for seed, board in enumerate([good] * 6 + blotched)]
    later = replace(here, reference=taught(tmp_path, backbone, pictures))
    held = replace(later, critical_limits=(critical_limits(usual.reference.data.calibration),))
    assert starter().inspect(faint, later).verdict == "pass"
    assert starter().inspect(faint, held).verdict == "fail"
    assert starter().inspect(marked(0), held).verdict == "pass"
