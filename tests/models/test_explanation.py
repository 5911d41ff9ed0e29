"""Why a board failed: the words, the anomaly map and the drawings."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from boards.boxes import Boxes
from boards.drawing import draw_boxes
from fedaoi import Golden, Recipe, draw_explanations, draw_inspection
from models.drawing import close_up, compared_views
from models.golden.geometry import projected
from models.inspector import UNKNOWN
from tests.support.boards import starter
from tests.support.references import CENTRE, bare, photo, pose_of, taught, with_defects

GOOD = bare()[0]
POSE = {"degrees": 180, "centre": CENTRE}
X, Y = projected(np.array([[90.0, 70.0]]), pose_of(50, **POSE))[0].round().astype(int)


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, backbone):
    frames = [photo(GOOD, seed) for seed in range(6)]
    return Recipe(reference=taught(tmp_path_factory.mktemp("good"), backbone, frames))


def stained(strength):
    """A spot that is bluer and less green than the board, and just as light."""
    spot = cv2.circle(np.zeros(GOOD.shape), (90, 70), 14, (80, -80, 0), cv2.FILLED)
    return photo((GOOD + strength * spot).clip(0, 255).astype(np.uint8), 50, **POSE)


def test_the_map_peaks_at_the_fault_with_the_boards_score(recipe):
    result = starter().inspect(image := stained(0.3), recipe)
    scores = result.anomaly_map
    assert scores.shape == image.shape[:2] and scores[0, 0] == 0
    assert np.unravel_index(scores.argmax(), scores.shape) == pytest.approx((Y, X), abs=14)
    assert scores.max() == pytest.approx(result.anomaly_score, abs=0.02)
    good = starter().inspect(photo(GOOD, 50, **POSE), recipe)
    assert good.anomaly_map.max() < good.thresholds[UNKNOWN] and good.explanations == ()
    assert starter().inspect(GOOD).anomaly_map is None


def test_the_words_name_what_differs_and_grow_with_it_and_with_the_sensitivity(recipe):
    def why(opacity, false_rejects=0.05):
        result = starter().inspect(stained(opacity), replace(recipe, false_rejects=false_rejects))
        return max(result.explanations, key=lambda one: one.times_limit)

    faint, strong = why(0.3), why(0.6)
    assert "colour" in faint.text and f"{strong.times_limit:.1f} times the limit" in strong.text
    assert 1 < why(0.3, 0.005).times_limit < faint.times_limit < strong.times_limit


def test_the_limit_in_the_words_is_exactly_that_of_the_verdict(recipe):
    compared = starter().inspect(stained(0.3), recipe).comparison[0]
    for name in compared.scores.maps:
        for standardised in (-2, 1.645, 9):
            score = compared.calibration.score_at(name, standardised)
            assert compared.calibration.standardised(name, score) == pytest.approx(standardised)


def test_calls_with_no_reference_are_explained_too():
    named = starter().inspect(with_defects()[0])
    limit, score = named.thresholds[named.found_as[0]], named.defects.confidence[0]
    assert f"{score:.2f} against a limit of {limit:.2f}" in named.explanations[0].text
    broken = cv2.rectangle(GOOD.copy(), (100, 80), (200, 170), (200, 60, 200), cv2.FILLED)
    result = starter().inspect(broken, Recipe(golden=Golden(GOOD)))
    assert any("pixels differs from the golden board" in one.text for one in result.explanations)


def test_the_good_board_is_shown_at_the_same_place_on_a_turned_board(recipe):
    result = starter().inspect(image := stained(0.6), recipe)
    views, call = (
        compared_views(image, result, recipe),
        Boxes.of([[X - 9, Y - 9, X + 9, Y + 9]], [UNKNOWN]),
    )
    unstained = close_up(photo(GOOD, 50, **POSE), call)
    this, good = (cv2.absdiff(close_up(views[n], call), unstained) for n in list(views)[:2])
    middle = np.s_[90:110, 90:110]
    assert good[middle].mean() < this[middle].mean() / 4 and good.mean() < 8
    blue, _, red = draw_inspection(image, result, heat_map=True)[Y, X].astype(int)
    assert red > blue + 50
    assert draw_explanations(image, result, recipe).shape[1] > 3 * len(unstained)


@pytest.mark.parametrize("seed", range(8))
def test_no_caption_covers_any_fault(seed):
    rng = np.random.default_rng(seed)
    # Apart from each other, but close enough for captions to collide, and at the picture's edges.
    corners = np.array([(x, y) for x in (0, 60, 170) for y in (0, 50, 125)])[rng.permutation(9)[:5]]
    xyxy = np.hstack([corners, corners + rng.integers(8, 35, (5, 2))])
    drawn = draw_boxes(np.zeros((160, 205, 3), np.uint8), Boxes.of(xyxy, ["missing_hole"] * 5))
    assert not any(drawn[top:bottom, left:right].any() for left, top, right, bottom in xyxy)
    assert drawn[..., 0].max() > 200, "no caption was written at all"
