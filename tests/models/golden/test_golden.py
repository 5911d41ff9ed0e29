import cv2
import numpy as np
import pytest

from boards.boxes import Boxes, intersections, iou
from boards.disturbance import disturb
from boards.errors import DataError
from boards.images import rescale
from boards.synthetic.unnamed import paint_fault
from models.detector.tiling import changed_cells, changed_windows
from models.golden import Golden
from models.golden.differences import unnamed_faults
from models.golden.lighting import match_lighting
from models.golden.nonrigid_alignment import align_nonrigid
from models.inspector import LARGE_FAULT, UNKNOWN, Recipe
from tests.support.boards import LOOK, board, starter

SIZE = (960, 720)
CLEAN = board(50, 0, SIZE)[0]
GOLDEN = Golden(CLEAN)
RECIPE = Recipe(golden=GOLDEN)


def photo(seed=1, defects=0):
    return disturb(*board(seed, defects, SIZE), seed)


@pytest.mark.parametrize(
    ("angle", "zoom", "shift"),
    [
        (0, 1, (0, 0)),
        (2, 1.01, (20, -20)),
        (181, 0.99, (-15, 9)),
        (90, 1, (0, 0)),
        (7, 0.9, (70, 0)),
    ],
)
def test_the_pose_is_found_to_half_a_pixel(angle, zoom, shift):
    pose = cv2.getRotationMatrix2D((480, 360), angle, zoom)
    pose[:, 2] += np.array([70, 190]) + shift
    frame = cv2.warpAffine(board(1, 6, SIZE)[0], pose, (1100, 1100), borderValue=(90, 90, 90))
    corners = np.array([[0, 0, 1], [960, 0, 1], [0, 720, 1], [960, 720, 1]]).T
    found = GOLDEN.locate(cv2.convertScaleAbs(frame, alpha=0.8))
    assert np.abs((found - pose) @ corners).max() < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_new_photos_of_the_golden_board_pass_however_it_lies(seed):
    image = disturb(CLEAN, Boxes.of(), seed)[0]
    assert starter().inspect(image, RECIPE).verdict == "pass"
    assert starter().inspect(image[::-1, ::-1].copy(), RECIPE).verdict == "pass"


@pytest.mark.parametrize("seed", range(3))
def test_other_light_and_glints_are_no_large_fault(seed):
    result = starter().inspect(photo(seed)[0], RECIPE)
    assert result.verdict != "error"
    assert LARGE_FAULT not in result.defects.labels


def test_a_scan_with_slightly_wider_traces_is_no_large_fault():
    golden, frame = np.full((2, 640, 640, 3), 255, np.uint8)
    for left in range(100, 400, 24):
        golden[:, left : left + 10] = frame[:, left - 1 : left + 11] = 0
    assert not unnamed_faults(frame, match_lighting(golden, frame), Boxes.of())


def test_the_golden_board_follows_a_bowed_board():
    y, x = np.indices(CLEAN.shape[:2], np.float32)
    bowed = x + 3 * np.sin(y / 110), y + 3 * np.sin(x / 150)
    frame = cv2.remap(CLEAN, *bowed, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    assert (
        cv2.absdiff(align_nonrigid(CLEAN, frame), frame).mean()
        < cv2.absdiff(CLEAN, frame).mean() / 4
    )
    assert starter().inspect(frame, RECIPE).verdict == "pass"


@pytest.mark.parametrize("shape", [(64, 64), (65, 3001), (3001, 64), (1301, 2003)])
def test_a_board_of_any_shape_is_bent(shape):
    blobs = np.random.default_rng(0).integers(256, size=(shape[0] // 6, shape[1] // 6, 3))
    golden = cv2.resize(blobs.astype(np.uint8), shape[::-1])
    frame = np.roll(golden, 2, axis=1)
    assert (
        cv2.absdiff(align_nonrigid(golden, frame), frame).mean()
        < cv2.absdiff(golden, frame).mean() / 2
    )


def test_skipping_unchanged_regions_loses_no_defect():
    image, truth = photo(defects=3)
    golden = GOLDEN.laid_over(image, GOLDEN.locate(image))
    cells = changed_cells(image, golden)
    assert all(cells[int(y) // 32, int(x) // 32] for x, y in truth.centres_xy)
    skipping, full = (
        starter().inspect(image, Recipe(golden=GOLDEN, skip_unchanged=skip)).defects
        for skip in (True, False)
    )
    for found in (skipping, full):
        assert iou(found.xyxy, truth.xyxy).max(axis=0).min() > 0.5


def test_only_changed_regions_are_run():
    image = CLEAN.copy()
    assert changed_windows(changed_cells(image, CLEAN), SIZE) == []
    image[300:304, 500:504] += 40
    (window,) = changed_windows(changed_cells(image, CLEAN), SIZE)
    assert window.xyxy == (384, 192, 608, 416)


@pytest.mark.parametrize("gone", [(0, 0, 110, 100), (480, 0, 960, 720)], ids=["corner", "half"])
def test_a_board_with_a_piece_missing_fails(gone):
    image = board(1, 0, SIZE)[0].copy()
    image[gone[1] : gone[3], gone[0] : gone[2]] = LOOK.conveyor
    image, place = disturb(image, Boxes.of([gone], ["gone"]), seed=1)
    result = starter().inspect(image, RECIPE)
    faults = result.defects[[label == LARGE_FAULT for label in result.defects.labels]]
    assert result.verdict == "fail"
    assert iou(faults.xyxy, place.xyxy).max() > 0.5


@pytest.mark.parametrize("layout", [1, 2, 3])
def test_the_wrong_product_is_an_error(layout):
    result = starter().inspect(board(1, 0, SIZE, layout)[0], RECIPE)
    assert result.verdict == "error"
    assert "does not align" in result.reason


def test_a_chipped_corner_fails():
    image = CLEAN.copy()
    cv2.fillConvexPoly(image, np.array([[0, 0], [62, 0], [0, 62]]), LOOK.conveyor.tolist())
    assert LARGE_FAULT in starter().inspect(disturb(image, Boxes.of(), 1)[0], RECIPE).defects.labels


@pytest.mark.parametrize(
    ("frame", "cause"),
    [(CLEAN[:, :800], "of the board is in"), (np.hstack([CLEAN, CLEAN]), "second board")],
    ids=["partly out of view", "two boards"],
)
def test_what_the_golden_board_does_not_cover_is_an_error(frame, cause):
    assert cause in starter().inspect(frame, RECIPE).reason


def test_ignore_zones_follow_the_board_at_any_scale():
    image, truth = board(1, 3, SIZE)
    zone = truth.moved(2).xyxy[0] + (-20, -20, 20, 20)
    recipe = Recipe(0.5, golden=Golden(rescale(CLEAN, 2)), ignore=(tuple(zone),))
    found = starter().inspect(rescale(image[::-1, ::-1], 2), recipe).defects
    turned = truth.warped(np.array([[-2, 0, 1920], [0, -2, 1440]]))
    assert intersections(found.xyxy, turned.xyxy).any(axis=0).tolist() == [False, True, True]


def test_a_blank_golden_board_is_refused():
    with pytest.raises(DataError, match="golden board cannot be used"):
        Golden(np.zeros((300, 300, 3), np.uint8))


@pytest.mark.parametrize("kind", ["scratch", "splash", "residue"])
def test_a_mark_that_no_class_explains_fails_against_one_golden_board(kind):
    image, mark = disturb(*paint_fault(CLEAN, kind, 2), seed=2)
    silent = dict.fromkeys(starter().folder.manifest.classes, 1.0)
    result = starter().inspect(image, RECIPE)
    assert result.verdict == "fail" and intersections(result.defects.xyxy, mark.xyxy).all()
    # Raising a class's threshold lets its calls through, and must not bring them back unnamed.
    unnamed = [label for label in result.defects.labels if label not in silent]
    assert (
        list(starter().inspect(image, Recipe(golden=GOLDEN, thresholds=silent)).defects.labels)
        == unnamed
    )


def test_solder_that_glints_differently_on_every_board_is_no_unknown():
    recipe = Recipe(golden=Golden(board(99, 0, (480, 360))[0]))
    found = (starter().inspect(board(seed, 0, (480, 360))[0], recipe) for seed in range(12))
    assert not any(UNKNOWN in inspection.defects.labels for inspection in found)


def test_a_scratch_is_unknown_unless_a_zone_covers_it():
    image, mark = paint_fault(CLEAN, "scratch", 2)
    assert starter().inspect(image, RECIPE).defects.labels == (UNKNOWN,)
    zone = tuple((mark.xyxy[0] + (-4, -4, 4, 4)).tolist())
    assert starter().inspect(image, Recipe(golden=GOLDEN, ignore=(zone,))).verdict == "pass"
