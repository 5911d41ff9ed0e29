"""Passes of learning names, run in this process on a real store."""

import random
import time
from contextlib import closing

import pytest

from agent.naming.examples import StationExamples
from agent.naming.gate import judge_names
from agent.naming.job import NamingJob, run_job
from agent.store import Store
from agent.store.label_rows import Label
from agent.store.products import Product
from boards.boxes import Boxes
from boards.images import encode_image
from export.classifier import backbone_graph, with_classifier
from models.classifier import Examples, Sums
from models.folder import STARTER, ModelFolder
from tests.support.faults import made_up
from tests.support.naming import painted
from tests.support.station import board_image, record

MODEL = ModelFolder.open(STARTER)


class Bench:
    def __init__(self, folder, weights):
        self.folder, self.weights, self.store = folder, weights, Store(folder)
        self.golden = self.store.images.add_golden(encode_image(board_image()))
        self.store.products.save(Product("default", self.golden))

    def close(self):
        self.store.close()

    def add(self, kind, seed):
        data, fault = painted(kind, seed)
        image = self.store.images.add(f"{kind}{seed}", data)
        board = record("fail", image=image, image_hash=image, golden=self.golden, serial=kind)
        return self.store.boards.add(board), fault.xyxy

    def label(self, board, xyxy, name):
        boxes = Boxes.of(xyxy, [name]) if name else Boxes.of()
        revision = self.store.boards.get(board.id).revision
        self.store.labels.save(board, Label("ann", time.time(), boxes), revision)

    def undo(self, board):
        if revision := self.store.boards.get(board.id).revision:
            undo = Label("ann", time.time(), Boxes.of(), undo=True)
            self.store.labels.undo(board, revision, undo)

    def learn(self, model=MODEL, contributed=None, after=None):
        return run_job(NamingJob(self.folder, model, contributed or Sums.of(), self.weights, after))

    def examples(self, classes=()):
        return Examples.join(own for _, own in StationExamples(self.store).by_board(classes))


@pytest.fixture
def bench(tmp_path, backbone):
    with closing(Bench(tmp_path / "state", backbone)) as bench:
        yield bench


def counts(learnt):
    return {one.name: one.examples for one in learnt.names}


@pytest.mark.parametrize("seed", range(2))
def test_any_history_gives_the_classifier_of_the_labels_that_remain(bench, tmp_path, seed):
    rng, names = random.Random(seed), bench.store.names
    faults = [(kind, number) for kind in ("splash", "scratch") for number in range(3)]
    boards = [bench.add(*fault) for fault in faults]
    for step in range(30):
        (board, xyxy), act = rng.choice(boards), rng.random()
        if act < 0.65:
            name = rng.choice(["a", "b", "c", "d", "a", "unknown", None])
            bench.label(board, xyxy + rng.choice([0, 2]), name)
        elif act < 0.85:
            bench.undo(board)
        elif (old := names.current(rng.choice("abcd"))) != (new := rng.choice("abe")):
            names.set_successors(old, {new: None, old: new}, "ann")
        if step % 10 == 9:
            learnt = bench.learn()

    with closing(Bench(tmp_path / "fresh", bench.weights)) as fresh:
        for fault, (board, _) in reversed(list(zip(faults, boards, strict=True))):
            for label in bench.store.labels.history(board.id)[:1]:
                name = next(iter(label.boxes.labels), None)
                fresh.label(fresh.add(*fault)[0], label.boxes.xyxy, name)
        expected = fresh.learn()
        assert expected.names and learnt == expected
        graphs = (one.store.classifiers.get(learnt.classifier).graph for one in (bench, fresh))
        assert len(set(graphs)) == 1


def test_an_example_outlives_its_picture_and_a_board_that_does_not_fit_is_reported(bench):
    (kept, xyxy), (lost, other) = (bench.add("splash", seed) for seed in range(2))
    bench.label(kept, xyxy, "splash")
    first = bench.learn()
    bench.label(lost, other, "splash")
    for board in (kept, lost):
        bench.store.images.path(board.image).unlink()
    bench.store.products.save(Product("default", bench.golden, scale=0.9))
    learnt = bench.learn()
    assert (counts(learnt), learnt.classifier) == ({"splash": 1}, first.classifier)
    assert (learnt.pending, learnt.unusable) == (0, 1)
    assert learnt.why_unusable.startswith("splash: ") and len(learnt.why_unusable) > 12


def test_a_new_label_goes_before_the_backlog_and_a_damaged_file_is_computed_again(bench):
    examples = StationExamples(bench.store)
    bench.label(*bench.add("splash", 0), "old")
    bench.label(*bench.add("scratch", 0), "new")
    learnt, version = bench.learn(after=1), examples.version
    assert (counts(learnt), learnt.pending, examples.is_complete) == ({"new": 1}, 1, False)
    whole = bench.learn()
    assert examples.is_complete and examples.version != version
    next(bench.folder.glob("naming/*/examples/*")).write_bytes(b"\0" * 40)
    assert bench.learn() == whole and counts(whole) == {"new": 1, "old": 1}


def test_own_examples_take_the_place_of_the_stations_share_of_a_release(bench, tmp_path):
    board, xyxy = bench.add("splash", 0)
    bench.label(board, xyxy, "splash")
    bench.learn()
    share, others = Sums.of(bench.examples()), Sums.of(made_up(["splash", "splash", "hair"]))
    graph = backbone_graph(weights=bench.weights)
    release = with_classifier(MODEL, others + share, tmp_path / "release", graph)
    learnt = bench.learn(release, share)
    assert (counts(learnt), learnt.changes_names) == ({"hair": 1, "splash": 3}, False)
    bench.store.names.set_successors("splash", {"splash": "blob"}, "ann")
    assert bench.examples(release.manifest.names).labels == ("splash",)
    assert counts(bench.learn(release, share)) == {"blob": 3, "hair": 1}
    bench.undo(board)
    learnt = bench.learn(release, share)
    assert (counts(learnt), learnt.changes_names) == ({"blob": 2, "hair": 1}, True)


def test_a_name_needs_five_examples_and_is_held_back_if_they_get_another_name():
    own = made_up(["hair"] * 5 + ["stain"] * 4 + ["splash"] * 6 + ["void"] * 3, noise=0.3)
    misnamed = Examples(own.vectors, own.labels[:9] + ("blob",) * 9)
    from_model = Sums.of(made_up(["splash"] * 40 + ["void"] * 40 + ["dent"], seed=1, noise=0.3))
    findings = {one.name: one for one in judge_names(from_model, misnamed)[1]}
    assert {name: one.state for name, one in findings.items()} == {
        **dict.fromkeys(("hair", "splash", "void", "dent"), "in_use"),
        **{"stain": "too_few", "blob": "held_back"},
    }
    assert (findings["hair"].right, findings["blob"].right) == (5, 0)
    assert next(iter(findings["blob"].mistaken)) == "splash"
