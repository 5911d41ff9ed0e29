from importlib.util import find_spec

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from boards.boxes import Boxes, iou
from boards.images import encode_image, rescale
from models.detector import tiling
from models.detector.detector import Detector
from models.detector.scale import suggest_scale
from models.evaluation.metrics import BoardDetections, summarise
from models.evaluation.samples import FLOOR
from models.folder import STARTER, ModelFolder
from models.frame import Frame
from models.golden import Golden
from models.inspector import Inspector, Recipe
from tests.support.boards import board, starter


def assert_same_boxes(found, expected, pixels):
    assert len(found) == len(expected) > 0
    nearest = iou(found.xyxy, expected.xyxy).argmax(axis=0)
    assert found[nearest].labels == expected.labels
    assert np.abs(found[nearest].xyxy - expected.xyxy).max() < pixels


def sure(boxes, reference=None):
    """Without the calls so near a threshold that rounding decides them."""
    if reference is None:
        return boxes[boxes.confidence > 0.6]
    return boxes[iou(boxes.xyxy, reference.xyxy).max(axis=1) > 0.05]


def test_the_starter_finds_defects_on_designs_it_never_saw():
    outcomes = []
    for layout in range(5):
        image, truth = board(1, 10, layout=layout)
        recipe = Recipe(thresholds=dict.fromkeys(starter().folder.manifest.classes, FLOOR))
        outcomes.append(BoardDetections(starter().inspect(image, recipe).defects, truth))
    assert summarise(outcomes, {})["map50"] > 0.75


def test_the_starter_is_small_enough_to_ship():
    assert sum(file.stat().st_size for file in STARTER.iterdir()) < 5_000_000


def test_boxes_are_in_the_files_pixels_at_any_scale():
    image = board()[0]
    expected = sure(starter().inspect(image).defects).moved(2)
    found = starter().inspect_bytes(encode_image(rescale(image, 2), quality=98), "x", Recipe(0.5))
    assert_same_boxes(sure(found.defects, expected), expected, pixels=8)


def test_tiles_give_one_box_for_a_defect_on_a_seam(monkeypatch):
    image = board()[0]
    best = starter().inspect(image).defects[:1]
    # Pad so that this defect sits where four tiles meet.
    left, top = (640 - best.centres_xy[0]).round().astype(int)
    image = np.pad(image, ((top, 800 - top), (left, 640 - left), (0, 0)), mode="edge")
    whole = sure(starter().inspect(image).defects)
    monkeypatch.setattr(tiling, "TILE_PIXELS", 500_000)
    monkeypatch.setattr(tiling, "_TILE_SIDE", 640)
    assert [w.core_xyxy[0] for w in tiling.tiles((1280, 1280))] == [-8, 632, -8, 632]
    assert np.abs(whole.centres_xy - 640).max(axis=1).min() < 4
    assert_same_boxes(sure(starter().inspect(image).defects, whole), whole, pixels=2)


def test_the_coarse_pass_finds_defects_too_large_for_the_fine_one():
    overlaps = []
    for layout in range(6):
        image, truth = board(3, 1, layout=layout, large=True)
        if truth.sizes_wh.max() > 130:
            result = starter().inspect(image)
            golden = Golden(board(4, 0, layout=layout)[0])
            assert starter().inspect(image, Recipe(golden=golden)).verdict == "fail"
            found = Boxes.join([result.defects, result.near_misses])
            overlaps.append(iou(found.xyxy, truth.xyxy).max(initial=0))
    assert len(overlaps) >= 3
    assert np.median(overlaps) > 0.6


def test_a_class_under_its_threshold_cannot_hide_one_over_its_own():
    class Scores:
        def run(self, *_):
            return np.float32([[2, 2, 20, 20], [3, 3, 21, 21]]), np.float32(
                [[0.75, 0.1], [0.72, 0.7]]
            )

    detector = Detector(Scores(), ["spur", "short"], 16)
    found = detector.detect(board()[0], None, 0.1, thresholds={"spur": 0.8, "short": 0.5})
    assert (found.labels, found.confidence[0]) == (("short",), pytest.approx(0.7))


def test_thresholds_and_ignore_zones_decide_the_verdict():
    image = board()[0]
    failed = starter().inspect(image)
    assert failed.verdict == "fail"
    strict = starter().inspect(image, Recipe(thresholds=dict.fromkeys(failed.thresholds, 1.0)))
    assert (strict.verdict, len(strict.defects)) == ("pass", 0)
    assert len(strict.near_misses) >= len(failed.defects)
    zones = tuple(map(tuple, failed.defects.xyxy[1:] + np.array([-3, -3, 3, 3])))
    assert_same_boxes(
        starter().inspect(image, Recipe(ignore=zones)).defects, failed.defects[:1], 0.1
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (encode_image(board()[0])[:9000], "truncated"),
        (encode_image(np.zeros((200, 200, 3), np.uint8)), "light off"),
        (encode_image(board()[0][:8, :200]), "only 200x8"),
    ],
    ids=["empty", "truncated", "dark", "tiny"],
)
def test_what_cannot_be_inspected_is_an_error(data, cause):
    result = starter().inspect_bytes(data, "board.jpg")
    assert (result.verdict, len(result.defects)) == ("error", 0)
    assert cause in result.reason


@pytest.mark.skipif(not find_spec("openvino"), reason="needs the openvino extra")
def test_openvino_runs_the_same_file():
    other = Inspector(ModelFolder.open(STARTER), 1, "openvino", int8=False)
    image = board()[0]
    assert_same_boxes(other.inspect(image).defects, starter().inspect(image).defects, 0.1)


@pytest.mark.parametrize(
    ("size", "scale"), [(32, 1), (41, 1), (24, 1), (64, 0.5), (130, 0.25), (15, 2), (0, 1)]
)
def test_the_suggested_scale_brings_defects_near_32_pixels(size, scale):
    assert suggest_scale([size, size, size * 5]) == scale


def test_the_matrix_library_leaves_the_cores_to_the_network(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    during = []
    monkeypatch.setattr("models.frame.check_mosaic", lambda _: during.append(threads()))
    with threadpool_limits(2, "blas"):
        Inspector(ModelFolder.open(STARTER)).inspect(np.zeros((64, 64, 3), np.uint8))
        assert (1 in during[0], threads()) == (True, {2})


def test_an_error_that_nobody_foresaw_passes_no_board(monkeypatch):
    monkeypatch.setattr("models.inspector.check_alone", lambda *_: 1 / 0)
    inspection = Inspector(ModelFolder.open(STARTER)).inspect(np.zeros((64, 64, 3), np.uint8))
    assert (inspection.verdict, "division by zero" in inspection.reason) == ("error", True)


def test_a_fault_in_the_code_passes_no_board_of_a_panel(monkeypatch):
    monkeypatch.setattr("models.inspector._ignored", lambda *_: 1 / 0)
    inspections = starter().inspect_frames([Frame.of_array(board()[0])] * 3, Recipe())
    assert [one.verdict for one in inspections] == ["error"] * 3
