from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from boards.boxes import Boxes
from boards.images import read_image
from boards.samples import STARTER_CLASSES
from models.errors import ModelError
from models.evaluation.metrics import BoardDetections, summarise
from models.folder import STARTER
from models.networks.architectures import ARCHITECTURES, DEFAULT
from models.networks.building import build_network
from models.networks.classes import remap_classes
from models.networks.starting_point import open_start
from models.training import mining
from models.training.augment import crop_at
from models.training.finetune import FineTunePlan, fine_tune
from models.training.loop import run_steps
from models.training.loss import DetectionLoss
from models.training.optimizers import orthogonalised
from models.training.pool import BoardPool, ScaledBoard
from models.training.rehearsal import Rehearsal
from models.training.run import TrainingSettings, split_validation, train
from models.training.trainer import Trainer, use_threads
from tests.support.boards import write_samples

START = open_start(STARTER)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    use_threads(1)
    return write_samples(tmp_path_factory.mktemp("boards"), 6, with_golden=True)


def same(a, b):
    return all(np.array_equal(a[name], b[name]) for name in a)


def test_the_loop_steps_any_module_and_lets_a_hook_change_gradients():
    module = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(module.weight)
    optimizer = torch.optim.SGD(module.parameters())

    def hook(parameters):
        parameters["weight"].grad += 1

    batches = [torch.tensor([2.0])] * 5
    losses = run_steps(module, lambda m, x: m(x).sum(), batches, optimizer, [0.1, 0.01], hook)
    assert losses == pytest.approx([2, 1.4])
    assert module.weight.item() == pytest.approx(1 - 0.3 - 0.03)
    with pytest.raises(ModelError, match="diverged at step 1"):
        run_steps(module, lambda m, x: m(x).sum() / 0, batches, optimizer, [0.1])


@pytest.mark.parametrize("shape", [(32, 288), (64, 48)])
def test_orthogonalising_keeps_directions_and_evens_out_their_lengths(shape):
    matrix = 50 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    lengths = left.T @ orthogonalised(matrix) @ right.T
    assert torch.allclose(lengths, lengths.diag().diag(), atol=0.01)
    assert 0.6 < lengths.diag().min() < lengths.diag().max() < 1.25


def test_false_calls_and_misses_are_kept_as_patches_and_surer_calls_come_up_more(monkeypatch):
    monkeypatch.setattr(mining, "rephotograph", lambda _, view: (view.image, None, np.eye(2, 3)))
    image = np.zeros((600, 900, 3), np.uint8)
    spots = {"found": (100, 100), "missed": (880, 580), "sure": (450, 300), "unsure": (700, 90)}
    boxes = {name: (x - 16, y - 16, x + 16, y + 16) for name, (x, y) in spots.items()}
    shades = dict(zip((60, 120, 180, 240), spots, strict=True))
    for shade, name in shades.items():
        left, top, right, bottom = boxes[name]
        image[top:bottom, left:right] = shade
    truth = Boxes.of([boxes["found"], boxes["missed"]], "aa")
    calls = Boxes.of([boxes["found"], boxes["sure"], boxes["unsure"]], "aaa", [0.9, 0.8, 0.15])
    view, rng = (
        ScaledBoard(image, None, truth, Boxes.of(), None, Boxes.of()),
        np.random.default_rng(2),
    )
    miner = mining.HardExampleMiner(96)
    miner.search(rng, view, SimpleNamespace(detect_once=lambda *_: calls))
    picked = Counter()
    for patch, (x, y) in (miner.pick(rng) for _ in range(500)):
        picked[name := shades[patch.image[int(y), int(x), 0]]] += 1
        assert (np.abs(patch.boxes.centres_xy - (x, y)).max(axis=1) < 1).any() == (name == "missed")
    assert picked["sure"] > picked["missed"] > picked["unsure"] > picked["found"] == 0


def test_boxes_and_the_golden_board_follow_every_crop():
    image = np.zeros((400, 400, 3), np.uint8)
    image[190:210, 180:220] = 255
    view = ScaledBoard(
        image, image, Boxes.of([(180, 190, 220, 210)], "a"), Boxes.of(), None, Boxes.of()
    )
    rng = np.random.default_rng(0)
    for _ in range(40):
        crop = crop_at(rng, view, np.array([200, 200]), 160)
        for picture in [crop.image] + [crop.golden] * (crop.golden is not None):
            lit = np.argwhere(picture.mean(axis=2) > 105)[:, ::-1]
            assert [*lit.min(axis=0), *lit.max(axis=0) + 1] == pytest.approx(
                crop.boxes.xyxy[0], abs=2
            )


def test_a_class_that_nobody_looked_for_is_no_negative(samples):
    image = read_image(samples[0].image)
    view = ScaledBoard(image, None, Boxes.of(), Boxes.of(), frozenset({"spur"}), Boxes.of())
    crops = [crop_at(np.random.default_rng(n), view, np.array([99, 99]), 96) for n in range(2)]
    network = build_network(DEFAULT, 7, START.weights).train()
    DetectionLoss(network, ARCHITECTURES[DEFAULT].head_rows(STARTER_CLASSES))(
        network, crops
    ).backward()
    pushed = network.model[-1].cv3[0][2].bias.grad != 0
    assert [name for name, yes in zip(STARTER_CLASSES, pushed, strict=True) if yes] == ["spur"]


def test_the_pool_stays_bounded_reaches_every_board_and_survives_a_broken_one(samples, caplog):
    broken = replace(samples[0], image=samples[0].image.with_name("gone.jpg"))
    pool = BoardPool([*samples, broken], 1, np.random.default_rng(0), False, max_bytes=600_000)
    seen = set()
    for _ in range(8):
        pool.swap()
        assert sum(board.nbytes for board in pool.boards) < 900_000
        seen |= {board.fine.boxes.xyxy.tobytes() for board in pool.boards}
    assert len(seen) == len(samples)
    assert "gone.jpg" in caplog.text


def test_an_added_class_changes_no_detection_until_it_is_learnt(samples):
    def renamed(boxes):
        return replace(boxes, labels=tuple("blob" if n == "pin_hole" else n for n in boxes.labels))

    classes = ["blob", *STARTER_CLASSES[::-1]]
    boards = [replace(s, boxes=renamed(s.boxes), golden=None) for s in samples]
    weights = remap_classes(START.weights, STARTER_CLASSES, classes)
    old = Trainer(START.weights, DEFAULT, STARTER_CLASSES, samples[:1], scale=1, seed=0)
    new = Trainer(weights, DEFAULT, classes, boards, scale=1, seed=0)
    image = read_image(samples[0].image)
    before, after = (trainer.detector.detect(image, None, 0.3) for trainer in (old, new))
    assert before and after.to_json() == before.to_json()

    new.run([0.004] * 80)
    found = [
        BoardDetections(new.detector.detect(read_image(s.image), None, 0.01), s.boxes)
        for s in boards
    ]
    assert summarise(found, {})["classes"]["blob"]["map50"] > 0.4


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd"])
def test_a_seed_repeats_a_round_and_optimiser_state_carries_over(samples, optimizer):
    def run(seed=0, state=None, optimizer=optimizer):
        plan = FineTunePlan(2, 0.001, optimizer, seed=seed)
        arguments = (START.weights, DEFAULT, START.classes, samples[:2], plan)
        return fine_tune(*arguments, scale=1, optimizer_state=state)

    first = run()
    assert same(first.weights, run().weights)
    assert not same(first.weights, run(seed=1).weights)
    assert not same(first.weights, run(state=first.optimizer_state).weights)
    foreign = run(optimizer="adamw" if optimizer == "muon" else "muon").optimizer_state
    assert same(first.weights, run(state=foreign).weights)


def test_an_interrupted_run_resumes_unless_its_settings_changed(samples, tmp_path):
    def run(settings, interrupt_at=None):
        steps = []

        def note(_, step, __):
            steps.append(step)
            if step == interrupt_at:
                raise KeyboardInterrupt

        train(START, samples[:2], [], settings, tmp_path / "checkpoint", note)
        return steps

    with pytest.raises(KeyboardInterrupt):
        run(TrainingSettings(1, steps=5), interrupt_at=3)
    assert run(TrainingSettings(1, steps=5)) == [4, 5]
    assert run(TrainingSettings(1, steps=2)) == [1, 2]


def test_a_time_budget_ends_the_run(samples, tmp_path):
    done = train(
        START, samples[:1], [], TrainingSettings(1, minutes=0.005), tmp_path / "checkpoint"
    )
    assert done.step >= 1
    assert done.seconds >= 0.3


def test_validation_boards_are_not_trained_on():
    training, validation = split_validation(range(50), seed=0)
    assert len(validation) == 5
    assert sorted(training + validation) == list(range(50))


def test_a_label_that_the_model_lacks_is_named(samples):
    with pytest.raises(ModelError, match="no class called"):
        Trainer(START.weights, DEFAULT, list("abcdefg"), samples, scale=1, seed=0)


def test_rehearsal_draws_only_classes_that_it_knows_and_says_nothing_of_others():
    shape, rng = ARCHITECTURES[DEFAULT], np.random.default_rng(0)
    boards = Rehearsal(shape, ["spur", "scratch"], [], 50, rng, hold_absent_classes=False).boards
    assert len(boards) == 2
    for view in (board.fine for board in boards):
        assert set(view.boxes.labels) == view.annotated_classes == {"spur"}
        assert view.golden is not None
    assert Rehearsal(shape, ["scratch"], [], 50, rng, hold_absent_classes=False).boards == []
