"""The reference's arithmetic, against plain or published implementations."""

import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import load_file
from torch.nn import functional

from boards.boxes import Boxes
from models.backbone.graph import Backbone, build_graph
from models.reference.calibration import Calibration, confidence, standardised_of
from models.reference.comparison import scored
from models.reference.envelope import WINDOWS, Extremes
from models.reference.known_calls import KnownCalls
from models.reference.memory_bank import SLOTS, Coreset
from tests.support.references import bare

THRESHOLDS = {"short": 0.5, "spur": 0.5}


def test_the_graph_gives_the_features_of_torchvision(backbone):
    network = torchvision.models.resnet18().eval()
    network.load_state_dict(load_file(backbone))
    image = bare()[0]
    rgb = (image[..., ::-1] / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    stem = torch.nn.Sequential(*list(network.children())[:5])
    with torch.no_grad():
        first = stem(torch.tensor(rgb, dtype=torch.float32).permute(2, 0, 1)[None])
        second = network.layer2(first)
        third = functional.interpolate(network.layer3(second), scale_factor=2, mode="bilinear")
    stages = [
        functional.normalize(functional.avg_pool2d(stage, 3, 1, 1, count_include_pad=False))
        for stage in (functional.avg_pool2d(first, 2), second, third)
    ]
    expected = functional.normalize(torch.cat(stages, 1))[0].permute(1, 2, 0).numpy()
    assert np.abs(Backbone(build_graph(backbone, 3), 1)(image) - expected).max() < 1e-4


def unit(features):
    return (features / np.linalg.norm(features, axis=-1, keepdims=True)).astype(np.float32)


def filled(boards, reach):
    coreset = Coreset(boards[0])
    for board in boards[1:]:
        coreset.add(board)
    return coreset.finish(reach)


@pytest.mark.parametrize("reach", [1, 2])
def test_a_distance_is_to_the_nearest_feature_of_the_other_boards_within_reach(reach):
    boards = unit(np.random.default_rng(0).random((5, 6, 7, 8)))
    bank, owners = filled(boards, reach)
    found = bank.distances(boards[2], usable=owners != 2)
    others = np.delete(boards, 2, axis=0)
    for y, x in np.ndindex(6, 7):
        near = others[:, max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        nearest = np.linalg.norm(near - boards[2, y, x], axis=-1).min()
        assert found[y, x] == pytest.approx(nearest, abs=0.005)


def test_a_full_bank_keeps_the_one_board_that_differs():
    rng = np.random.default_rng(1)
    boards = 1 + 0.05 * rng.random((4 * SLOTS, 2, 2, 8))
    boards[3, ..., :4] = 0
    bank, _ = filled(unit(boards), reach=0)
    assert bank.features.shape[2] == SLOTS
    assert bank.distances(unit(boards[3])).max() < 0.03


def test_an_envelope_without_a_board_is_that_of_the_others():
    planes = np.random.default_rng(2).integers(0, 6, (5, 8, 8, 3), np.uint8)
    extremes = Extremes(planes[0])
    for plane in planes[1:]:
        extremes.add(plane)
    for index, plane in enumerate(planes):
        envelope, others = extremes.envelope("shade", plane), np.delete(planes, index, axis=0)
        assert (envelope.low == others.min(0)).all() and (envelope.high == others.max(0)).all()


def calibrated(structure):
    quiet = {name: [0.1] * len(structure) for name in (*WINDOWS, "texture")}
    return Calibration.of(quiet | {"structure": list(structure)})


def test_stray_marks_on_a_few_good_boards_blind_no_measure():
    marked = {name: [1.2, 1.5, 1.9, 2.4] for name in (*WINDOWS, "texture", "structure")}
    calibration = Calibration.of(marked)
    for name in marked:
        assert calibration.standardised(name, 10 * 2.4) > calibration.limit(0.05), name


@pytest.mark.parametrize("asked", [0.02, 0.2])
def test_the_share_of_false_rejects_is_at_most_what_was_asked(asked):
    rng, rejected = np.random.default_rng(3), []
    for _ in range(200):
        scores = rng.lognormal(np.log(0.4), 0.08, 216)
        calibration = calibrated(scores[:16])
        rejected += [calibration.standardised("structure", scores[16:]) > calibration.limit(asked)]
    assert asked / 4 < np.mean(rejected) < asked


def test_one_bad_board_among_the_good_hardly_moves_the_threshold():
    scores = np.random.default_rng(4).lognormal(np.log(0.4), 0.08, 16)
    without, with_it = (
        calibrated(s).standardised("structure", 0.5) for s in (scores, [*scores, 1.2])
    )
    assert abs(with_it - without) < 0.3


def test_a_confidence_leads_back_to_its_score():
    assert standardised_of(confidence(7.0)) == pytest.approx(7)


def call(label, x, score=0.9):
    return Boxes.of([x, 0, x + 20, 20], [label], [score])


def believed(by_board, found, unusual):
    known = KnownCalls.of([*by_board, *[Boxes.of()] * (12 - len(by_board))])
    return known.believed(Boxes.join(found), THRESHOLDS, np.full(len(found), unusual)).tolist()


def test_a_class_that_fires_at_one_place_on_good_boards_is_ignored_only_there():
    found = [call("short", 2), call("short", 300)]
    assert believed([call("short", 0)] * 5, found, unusual=True) == [False, True]


def test_a_class_that_fires_all_over_good_boards_is_ignored_and_a_quiet_one_is_not():
    noisy = [call("short", 50 * board) for board in range(5)]
    assert believed(noisy, [call("short", 900), call("spur", 900)], unusual=True) == [False, True]


@pytest.mark.parametrize("unusual", [False, True])
def test_a_detector_that_nearly_fired_on_one_good_board_needs_an_unusual_place(unusual):
    nearly = call("short", 0, 0.9 * THRESHOLDS["short"])
    assert believed([nearly], [call("spur", 900)], unusual) == [unusual]


def test_a_detector_that_kept_quiet_on_good_boards_is_believed_anywhere():
    faint = call("short", 0, 0.5 * THRESHOLDS["short"])
    assert believed([faint], [call("spur", 900)], unusual=False) == [True]


@pytest.mark.parametrize(("name", "counts"), [("texture", False), ("lightness", True)])
def test_only_the_pixel_measures_count_the_rim_of_the_board(name, counts):
    difference, ones = np.zeros((60, 80), np.float32), np.ones((60, 80), np.float32)
    difference[30, 1] = difference[30, 40] = 9
    score = scored(name, difference, ones, ones)
    assert (score[30, 1] > 0, score[30, 40]) == (counts, 9)
