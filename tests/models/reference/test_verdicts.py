"""What a taught product passes, fails and refuses."""

import io
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from boards.boxes import Boxes, intersections
from boards.images import encode_image, rescale
from boards.spoiling import spoil
from boards.synthetic.unnamed import KINDS, paint_fault
from models.errors import ModelError
from models.frame import Frame
from models.inspector import LARGE_FAULT, UNKNOWN, Inspector, Recipe
from models.reference import Reference, storage
from tests.support.boards import starter
from tests.support.references import CENTRE, bare, belt, laid, photo, pose_of, taught, with_defects

GOOD = bare()[0]


@pytest.fixture(scope="module")
def recipe(tmp_path_factory, backbone):
    frames = [photo(GOOD, seed) for seed in range(6)]
    return Recipe(reference=taught(tmp_path_factory.mktemp("good"), backbone, frames))


@pytest.mark.parametrize("pose", [{}, {"degrees": 180}, {"degrees": 17}, {"skew": 14}], ids=str)
def test_a_good_board_passes_in_any_pose(recipe, pose):
    result = starter().inspect(photo(GOOD, 50, centre=CENTRE, **pose), recipe)
    assert (result.verdict, result.reference) == ("pass", recipe.reference.id)
    assert result.anomaly_score < result.thresholds[UNKNOWN]


def test_good_boards_pass_in_another_file_format_than_taught_them(recipe):
    files = (encode_image(photo(GOOD, seed), quality=95) for seed in range(50, 56))
    assert {starter().inspect_bytes(data, "good.jpg", recipe).verdict for data in files} == {"pass"}


@pytest.mark.parametrize("count", [0, 1, 4])
def test_boards_side_by_side_get_the_verdicts_that_they_get_alone(recipe, count):
    faulty = paint_fault(GOOD, "splash", 3, np.pad(np.ones((236, 300), np.uint8), 10))[0]
    images = [photo(faulty, 52), photo(GOOD, 50), belt(), photo(faulty, 53)][:count]
    inspector = Inspector(starter().folder, threads=2, int8=False)
    together = inspector.inspect_frames(list(map(Frame.of_array, images)), recipe)
    assert [one.verdict for one in together] == ["fail", "pass", "error", "fail"][:count]
    for found, image in zip(together, images, strict=True):
        assert found.defects.xyxy == pytest.approx(starter().inspect(image, recipe).defects.xyxy)


def test_a_second_core_changes_no_score_and_no_reason(recipe):
    good = photo(GOOD, 50)
    two_cores = Inspector(starter().folder, threads=2, int8=False)
    for image in (good, photo(paint_fault(GOOD, "hair", 3)[0], 52), good * 0, good[:1, :9]):
        for one in (recipe, Recipe()):
            shared, alone = two_cores.inspect(image, one), starter().inspect(image, one)
            assert (shared.verdict, shared.reason) == (alone.verdict, alone.reason)
            assert shared.anomaly_score == alone.anomaly_score


def test_the_background_does_not_count(recipe):
    cluttered = cv2.circle(belt().copy(), (90, 200), 70, (30, 120, 240), cv2.FILLED)
    assert starter().inspect(photo(GOOD, 51, cluttered, centre=CENTRE), recipe).verdict == "pass"


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_with_no_class_fails_with_a_box_on_it(recipe, kind):
    inside = np.pad(np.ones((236, 300), np.uint8), 10)
    board, fault = paint_fault(GOOD, kind, 3, inside)
    result = starter().inspect(photo(board, 52), recipe)
    assert result.verdict == "fail"
    assert intersections(result.defects.xyxy, fault.warped(pose_of(52)).xyxy).all()
    assert result.anomaly_score > result.thresholds[UNKNOWN]


def test_a_defect_that_has_a_class_is_named_once(recipe):
    board, truth = with_defects()
    result = starter().inspect(photo(board, 53), recipe)
    hits = intersections(truth.warped(pose_of(53)).xyxy, result.defects.xyxy) > 0
    assert hits.sum(axis=1).tolist() == [1] * len(truth)
    assert sorted(result.defects.labels) == sorted(truth.labels)


def with_lax_limits(reference, **changes):
    """As dusty good boards make it: the comparison fails nothing."""
    calibration = reference.data.calibration
    lax = replace(calibration, centres=dict.fromkeys(calibration.centres, 9))
    return Reference(replace(reference.data, calibration=lax, **changes), 1)


def test_a_reference_from_beside_another_detector_still_believes_this_one(recipe):
    reference = with_lax_limits(recipe.reference, model="another")
    result = starter().inspect(photo(with_defects()[0], 53), Recipe(reference=reference))
    assert result.anomaly_score < result.thresholds[UNKNOWN] and result.verdict == "fail"


def test_a_flat_board_with_a_part_on_it_still_fails_by_the_detector_alone(tmp_path, backbone):
    def with_part(board, seed):
        return photo(cv2.rectangle(board.copy(), (20, 20), (70, 50), (25, 25, 25), -1), seed)

    reference = taught(tmp_path, backbone, [with_part(GOOD, seed) for seed in range(5)])
    assert reference.shows_parts and not reference.is_assembled
    recipe = Recipe(reference=with_lax_limits(reference))
    result = starter().inspect(with_part(with_defects()[0], 53), recipe)
    assert result.anomaly_score < result.thresholds[UNKNOWN] and result.verdict == "fail"
    assert starter().inspect(with_part(GOOD, 53), recipe).verdict == "pass"


def test_a_broken_corner_is_a_large_fault(recipe):
    board = GOOD.copy()
    board[:90, :90] = 120
    assert LARGE_FAULT in starter().inspect(photo(board, 54), recipe).defects.labels


def test_a_zone_hides_only_what_lies_in_it(recipe):
    one, fault = paint_fault(GOOD, "splash", 3)
    frame = photo(one, 55)
    to_golden = np.linalg.inv([*starter().inspect(frame, recipe).to_frame, [0, 0, 1]])
    zone = fault.warped(to_golden @ pose_of(55)).xyxy[0] + (-6, -6, 6, 6)
    zoned = replace(recipe, ignore=(tuple(zone.tolist()),))
    assert starter().inspect(frame, zoned).verdict == "pass"
    assert starter().inspect(photo(paint_fault(one, "scratch", 4)[0], 55), zoned).verdict == "fail"


def test_fewer_false_rejects_mean_a_higher_threshold(recipe):
    frame = photo(GOOD, 56)
    results = [starter().inspect(frame, replace(recipe, false_rejects=r)) for r in (0.2, 0.002)]
    assert results[0].thresholds[UNKNOWN] < results[1].thresholds[UNKNOWN]
    assert results[0].anomaly_score == results[1].anomaly_score


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (lambda: photo(bare(layout=99)[0], 57), "right product"),
        (belt, "does not align"),
        (lambda: photo(GOOD, 57, centre=(130, 208)), "of the board is in the frame"),
        (
            lambda: photo(
                GOOD, 57, laid(GOOD, pose_of(1, 180, (525, 208)), belt()), centre=(178, 208)
            ),
            "second board",
        ),
        (lambda: spoil(photo(GOOD, 57), "defocus", 4, 0), "out of focus"),
        (lambda: spoil(photo(GOOD, 57), "dim", 0.3, 0), "dark"),
        (
            lambda: rescale(photo(GOOD, 57), 0.5),
            "too small, 352x208 against the golden board's 704x416",
        ),
        (lambda: rescale(photo(GOOD, 57), 1.5), "1056x624 against the golden board's 704x416"),
        (lambda: photo(GOOD, 57, centre=(152, 208), degrees=0), "of the board is in the frame"),
    ],
)
def test_what_is_not_one_whole_sharp_board_of_the_product_is_an_error(recipe, frame, cause):
    result = starter().inspect(frame(), recipe)
    assert result.verdict == "error" and cause in result.reason


def test_the_next_board_arriving_does_not_count(recipe):
    arriving = laid(GOOD, pose_of(1, 0, (-50, 208)), belt())
    assert starter().inspect(photo(GOOD, 57, arriving, centre=CENTRE), recipe).verdict == "pass"


def test_a_long_scratch_of_seven_grey_levels_fails(recipe):
    board = GOOD.copy()
    board[20:200, 150:152] = cv2.add(board[20:200, 150:152], (7, 7, 7))
    for skip in (True, False):
        assert starter().inspect(photo(board, 61), replace(recipe, skip_unchanged=skip)).defects


def test_another_solder_mask_does_not_pass(recipe):
    assert starter().inspect(photo(GOOD[..., [1, 0, 2]], 58), recipe).verdict != "pass"


def test_the_detector_may_work_at_another_scale(recipe):
    board, fault = paint_fault(GOOD, "hair", 5)
    result = starter().inspect_bytes(
        encode_image(photo(board, 59), ".png"), "x", replace(recipe, scale=0.5)
    )
    assert intersections(result.defects.xyxy, fault.warped(pose_of(59)).xyxy).any()


def test_a_saved_reference_gives_the_same_verdict(recipe, tmp_path):
    (path := tmp_path / "reference").write_bytes(recipe.reference.to_bytes())
    frame = photo(paint_fault(GOOD, "stain", 6)[0], 60)
    before, after = (
        starter().inspect(frame, each)
        for each in (recipe, Recipe(reference=Reference.open(path, 1)))
    )
    assert after.defects.to_json() == before.defects.to_json() != Boxes.of().to_json()
    assert (after.reference, after.thresholds) == (before.reference, before.thresholds)


@pytest.mark.parametrize("large_bytes", [0, 10**9])
def test_a_file_keeps_every_number(recipe, tmp_path, monkeypatch, large_bytes):
    monkeypatch.setattr(storage, "_LARGE_BYTES", large_bytes)
    (path := tmp_path / "reference").write_bytes(recipe.reference.to_bytes())
    assert ("bank.png" in np.load(io.BytesIO(path.read_bytes()))) == (large_bytes == 0)
    ours, read = recipe.reference.data.anomaly_model, storage.read(path).anomaly_model
    assert np.array_equal(read.bank.features, ours.bank.features)
    for name, model in ours.pixels.items():
        assert np.array_equal(read.pixels[name].components, model.components)
        assert np.array_equal(read.pixels[name].spread, model.spread)


@pytest.mark.parametrize("version", [2, 3])
def test_a_file_of_an_earlier_format_opens_and_gives_the_same_verdicts(recipe, tmp_path, version):
    data, arrays = recipe.reference.data, dict(np.load(io.BytesIO(recipe.reference.to_bytes())))
    manifest = json.loads(arrays["manifest"].tobytes()) | {"format_version": version}
    for name, model in data.anomaly_model.pixels.items():
        for part in ("components.png", "steps", "spread.png", "layout"):
            del arrays[f"{name}.{part}"]
        arrays[f"{name}.components"] = model.components.astype(np.float16)
        arrays[f"{name}.spread"] = model.spread.astype(np.float16)
    if version == 2:
        arrays["bank"] = (arrays["bank"] * manifest.pop("step")).astype(np.float16)
        arrays["template"] = data.template.image
        del arrays["axes"], arrays["template.png"]
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    np.savez(path := tmp_path / "old.npz", **arrays)
    old = Recipe(reference=Reference.open(path, 1))
    for board, verdict in ((GOOD, "pass"), (paint_fault(GOOD, "stain", 6)[0], "fail")):
        before, after = (starter().inspect(photo(board, 60), each) for each in (recipe, old))
        assert after.verdict == verdict
        assert after.anomaly_score == pytest.approx(before.anomaly_score, abs=0.02)


def test_a_damaged_or_newer_reference_is_refused_by_name(recipe, tmp_path, monkeypatch):
    data = bytearray(recipe.reference.to_bytes())
    data[len(data) // 2] ^= 1
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        newer = recipe.reference.to_bytes()
    for content, cause in (
        (data, "damaged"),
        (data[:999], "damaged"),
        (b"", "damaged"),
        (newer, "newer"),
    ):
        (path := tmp_path / "reference").write_bytes(content)
        with pytest.raises(ModelError, match=cause):
            Reference.open(path)


def test_a_reference_that_unpacks_to_too_much_is_refused(recipe, tmp_path, monkeypatch):
    size = (path := tmp_path / "reference").write_bytes(recipe.reference.to_bytes())
    # The zip's members fit this limit, and the pictures in them do not.
    monkeypatch.setattr(storage, "MAX_FILE_BYTES", size)
    with pytest.raises(ModelError, match="unpacks to over"):
        Reference.open(path)
