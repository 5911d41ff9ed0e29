"""The reference's arithmetic, against plain or published implementations."""

import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import load_file
from torch.nn import functional

from boards.boxes import Boxes
from models.backbone.graph import Backbone, build_graph
from models.backbone.int8 import build_int8_graph
from models.reference.calibration import Calibration, limit
from models.reference.comparison import STRUCTURE, Distances
from models.reference.known_calls import KnownCalls
from models.reference.memory_bank import SLOTS, Coreset
from models.reference.pixel_learner import PixelLearner
from models.reference.planes import PLANES
from tests.support.references import bare, photo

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
    assert np.abs(Backbone(build_graph(backbone), 1)(image) - expected).max() < 1e-4


def test_the_int8_graph_gives_nearly_those_features_even_for_a_fault_that_it_never_saw(backbone):
    dim = bare()[0] // 2
    spotted = dim.copy()
    spotted[100:130, 100:130] = 255
    graphs = build_graph(backbone), build_int8_graph(backbone, dim)
    exact, fast = ([Backbone(graph, 1)(image) for image in (dim, spotted)] for graph in graphs)
    assert np.vecdot(exact[0], fast[0]).mean() > 0.98
    apart = [np.linalg.norm(np.subtract(*pair), axis=2).max() for pair in (exact, fast)]
    assert 0.95 < apart[1] / apart[0] < 1.25


def unit(features):
    return (features / np.linalg.norm(features, axis=-1, keepdims=True)).astype(np.float32)


def filled(boards, reach):
    coreset = Coreset(boards[0])
    for board in boards[1:]:
        coreset.add(board)
    return coreset.finish(reach)


@pytest.mark.parametrize("reach", [1, 2])
def test_a_distance_is_to_the_nearest_feature_of_the_other_boards_within_reach(reach):
    boards = unit(np.random.default_rng(0).random((5, 14, 7, 8)))  # rows for two bands
    bank, owners = filled(boards, reach)
    found = bank.distances(boards[2], usable=owners != 2)
    others = np.delete(boards, 2, axis=0)
    for y, x in np.ndindex(14, 7):
        near = others[:, max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        nearest = np.linalg.norm(near - boards[2, y, x], axis=-1).min()
        assert found[y, x] == pytest.approx(nearest, abs=0.005)


def test_the_search_in_fewer_channels_finds_no_place_more_usual_than_it_is(backbone):
    network = Backbone(build_graph(backbone), 1)
    *boards, new = (network(photo(bare()[0], seed)[144:272, 288:416].copy()) for seed in range(5))
    found = filled(boards, 2)[0].distances(new)
    padded = np.pad(boards, [(0, 0), (2, 2), (2, 2), (0, 0)], constant_values=9)
    shifted = [padded[:, y : y + 16, x : x + 16] for y, x in np.ndindex(5, 5)]
    exact = np.linalg.norm(np.concatenate(shifted) - new, axis=3).min(axis=0)
    assert (found > exact - 0.005).all() and found.mean() < 1.05 * exact.mean()


def test_a_full_bank_keeps_the_one_board_that_differs():
    rng = np.random.default_rng(1)
    boards = 1 + 0.05 * rng.random((4 * SLOTS, 2, 2, 8))
    boards[3, ..., :4] = 0
    bank, _ = filled(unit(boards), reach=0)
    assert bank.features.shape[2] == SLOTS
    assert bank.distances(unit(boards[3])).max() < 0.03


def learner_of(planes):
    others, board = ~np.eye(len(planes), dtype=bool), np.ones((64, 64), np.uint8)
    return PixelLearner(PLANES["lightness"], planes, others, board)


def lit_in_two_ways(count):
    rng = np.random.default_rng(2)
    shape, glare = rng.normal(0, 30, (2, 16, 16, 1))
    noise = rng.normal(0, 1, (count, 16, 16, 1))
    return list((shape + rng.uniform(-1, 1, (count, 1, 1, 1)) * glare + noise).astype("f"))


def test_a_blend_of_good_boards_is_usual_and_a_faint_spot_is_not():
    *planes, new = lit_in_two_ways(13)
    model = learner_of(planes).model(np.ones(12, bool))
    assert model.distances(new).max() < 1.5
    new[6:10, 6:10] += 6
    assert model.distances(new)[3:5, 3:5].max() > 3


@pytest.mark.parametrize("noise", [0.02, 1])
def test_rounding_a_model_for_its_file_hardly_changes_a_distance(noise):
    rng = np.random.default_rng(6)
    *planes, new = (rng.normal(60, 20, (16, 16, 1)) + rng.normal(0, noise, (7, 16, 16, 1))).astype(
        "f"
    )
    model = (learner := learner_of(planes)).model(np.ones(6, bool))
    assert learner.rounded().distances(new) == pytest.approx(model.distances(new), abs=0.15)


def test_a_board_that_is_left_out_leaves_no_trace_in_the_model():
    planes, usable = lit_in_two_ways(8), np.arange(8) > 0
    spotted = planes[0].copy()
    spotted[6:10, 6:10] += 20
    with_it, without = (
        learner_of([first, *planes[1:]]).model(usable).distances(spotted)
        for first in (spotted, planes[0])
    )
    assert with_it == pytest.approx(without, rel=0.02)


def board_with(worst):
    """Each measure's map is 1 but for one cell, which has the worst score."""
    maps = {name: np.array([[1, 1, 1, 1, 1, score]], "f") for name, score in worst.items()}
    return Distances(maps, np.ones((1, 6), bool))


def drawn_boards(rng, count):
    names = STRUCTURE, *PLANES
    scores = rng.lognormal(np.log(8), 0.5, (count, len(names)))
    return [board_with(dict(zip(names, row, strict=True))) for row in scores]


@pytest.mark.parametrize("count", [8, 40, 200])
def test_about_the_share_of_good_boards_that_was_asked_for_fails(count):
    rng, worst = np.random.default_rng(3), []
    for _ in range(800 // count):
        calibration = Calibration.of(drawn_boards(rng, count))
        worst += map(calibration.worst, drawn_boards(rng, 2 * count))
    for asked in (0.05, 0.2):
        assert 0.6 * asked < np.mean(np.array(worst) >= limit(asked)) < 1.25 * asked


def test_near_copies_widen_the_limit_and_a_suspect_hardly_moves_it():
    boards = [board_with({STRUCTURE: score}) for score in np.linspace(2, 2.4, 16)]

    def spread(*arguments):
        return Calibration.of(boards, *arguments).spreads[STRUCTURE]

    assert spread(3) > 1.5 * spread(1)
    assert spread(1) < spread(1, [board_with({STRUCTURE: 50})]) < 1.25 * spread(1)


def test_only_pixels_allow_for_a_board_that_differs_everywhere():
    calibration = Calibration.of(drawn_boards(np.random.default_rng(5), 16))
    usual = board_with({STRUCTURE: 8, "lightness": 8})
    tripled = Distances({name: 3 * cells for name, cells in usual.maps.items()}, usual.seen)
    worst = {name: cells.max() for name, cells in calibration.scores(tripled).items()}
    assert worst == {STRUCTURE: 24, "lightness": 8}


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


def test_dust_that_nearly_makes_calls_on_good_boards_does_not_silence_a_class():
    dust = [call("short", 50 * board, 0.9 * THRESHOLDS["short"]) for board in range(5)]
    found = [call("short", 600, dust[0].confidence[0] + more) for more in (0.15, 0.27)]
    assert believed(dust, found, unusual=False) == [False, True]


@pytest.mark.parametrize("unusual", [False, True])
def test_a_call_like_one_on_a_good_board_needs_an_unusual_place_and_a_far_stronger_one_none(
    unusual,
):
    nearly = call("short", 0, 0.9 * THRESHOLDS["short"])
    score = 1.2 * THRESHOLDS["short"]
    found = [call("short", 300, score), call("short", 600, 0.99), call("spur", 900, score)]
    assert believed([nearly], found, unusual) == [unusual, True, True]


def test_a_detector_that_kept_quiet_on_good_boards_is_believed_anywhere():
    faint = call("short", 0, 0.5 * THRESHOLDS["short"])
    assert believed([faint], [call("spur", 900)], unusual=False) == [True]
