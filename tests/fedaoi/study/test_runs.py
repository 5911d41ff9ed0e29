"""Runs in this process, a few steps each."""

from dataclasses import replace

import numpy as np
import pytest

from fedaoi.label_sums import sums_of_labels
from fedaoi.study import ablations, federated, single_site, state
from fedaoi.study.summary import caution, rows_of, summarise_arrival, summarise_rows
from fedaoi.study.worker import execute
from models.classifier.storage import read_sums
from models.errors import ModelError
from models.folder import STARTER, ModelFolder
from service.errors import ServiceError
from tests.support.studies import CLASSES, planned


class Interrupted(Exception):
    pass


@pytest.fixture
def scored(monkeypatch):
    """The models that came up for scoring. Exporting each would take most of the time."""
    models = []

    def score(run, model, sites, folder):
        models.append(model)
        return {"map50": 0.0, "earlier": {"map50": 0.0}}

    for module in (single_site, federated):
        monkeypatch.setattr(module, "score", score)
    return models


def interrupt(run, folder, at_step):
    def stop(_folder, steps, _seconds):
        if steps == at_step:
            raise Interrupted

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(state, "save_progress", stop)
        execute(run, folder)


def same(one, other):
    return all(np.array_equal(value, other.weights[name]) for name, value in one.weights.items())


@pytest.mark.parametrize("strategy", ["fedavgm", "scaffold"])
def test_a_resumed_federation_ends_with_the_same_weights(tmp_path, boards, scored, strategy):
    (run,) = planned(tmp_path, boards, arms="federated", strategies=strategy)
    execute(run, tmp_path / "whole")
    interrupt(run, tmp_path / "broken", at_step=2)
    assert state.load_checkpoint(tmp_path / "broken" / state.CHECKPOINT)[0].rounds == 1
    execute(run, tmp_path / "broken")
    assert same(*scored)
    whole, broken = (state.load_result(tmp_path / name) for name in ("whole", "broken"))
    assert (whole.steps, whole.bytes_up) == (4, broken.bytes_up)
    assert 0 < whole.bytes_up < whole.bytes_down


def test_a_stock_architecture_trains_alone_and_resumes(tmp_path, boards, scored):
    settings = {"model": {"architectures": "yolov5n"}, "training": {"steps": 2, "rounds": 1}}
    (run,) = planned(tmp_path, boards, arms="centralized", **settings)
    interrupt(run, tmp_path / "run", at_step=1)
    execute(run, tmp_path / "run")
    assert [model.architecture for model in scored] == ["yolov5n"] * 2 and not same(*scored)
    assert [point["step"] for point in state.load_result(tmp_path / "run").curve] == [1, 2]


def test_a_new_class_and_site_join_in_mid_run(tmp_path, boards, scored):
    baseline, branch = planned(
        tmp_path,
        boards,
        arms="federated",
        partition={"sites": 1},
        training={"steps": 6, "rounds": 3, "curve_points": 1},
        arrival={"round": 2, "site": 2, "classes": "Spurs", "boards": 2},
    )
    execute(branch, tmp_path / "elsewhere" / "whole")
    before, whole = scored
    assert "spur" not in before.classes and "spur" in whole.classes
    interrupt(baseline, tmp_path / baseline.name, at_step=2)
    scored.clear()
    interrupt(branch, tmp_path / "branch", at_step=4)
    execute(branch, tmp_path / "branch")
    (resumed,) = scored  # The first round came from the trunk, so it was not scored again.
    assert same(resumed, whole)


def test_frozen_statistics_stay_while_the_weights_learn(tmp_path, boards, scored):
    method = {"freeze_statistics_from": 1, "synthetic_boards": 1}
    (run,) = planned(
        tmp_path,
        boards,
        arms="federated",
        strategies=[method | {"mask_absent_classes": True, "final_rate": 0.5}],
        partition={"kind": "classes"},
    )
    execute(run, tmp_path / "run")
    start, end = ModelFolder.open(STARTER).load_weights(), scored[0].weights
    moved = {name for name in start if not np.array_equal(start[name], end[name])}
    assert "model.1.conv.weight" in moved and not any("running" in name for name in moved)


def test_a_first_model_that_was_replaced_stops_the_run(tmp_path, boards):
    run = planned(tmp_path, boards)[0]
    with pytest.raises(ModelError, match="was replaced"):
        execute(replace(run, start=replace(run.start, model_id="another")), tmp_path / "run")


def test_remedies_go_by_the_classes_that_a_site_lacks(tmp_path, boards):
    partition = {"kind": "classes", "sites": 3, "classes_per_site": 1}
    run = planned(tmp_path, boards, partition=partition, training={})[0]
    own = run.sites["site-1"]
    (label,) = own[0].boxes.labels
    assert {sample.annotated_classes for sample in ablations.masked(own)} == {frozenset([label])}
    (drawn,) = ablations.synthetic(own, [*CLASSES, "dent"], range(1), tmp_path)
    assert set(drawn.boxes.labels) == set(CLASSES) - {label}


def entry(arm, seed, map50, new_boards=None, **more):
    kind = {"arm": arm, "strategy": None, "architecture": "net", "new_boards": new_boards}
    scores = dict.fromkeys(("map50", "map50_95", "precision", "recall"), map50)
    return {**kind, **scores, "seed": seed, "bytes_up": 0, "bytes_down": 0, **more}


def test_sites_are_averaged_before_the_spread_over_seeds():
    runs = [entry("local", seed, x) for seed, x in [(0, 0.2), (0, 0.6), (1, 0.5), (1, 0.7)]]
    runs += [entry("centralized", 0, 0.8), entry("federated", 0, 0.6)]
    local, together, _ = summarise_rows(rows_of(runs))
    assert local["map50"] == pytest.approx({"mean": 0.5, "sd": 0.02**0.5})
    assert together["gain_over_local"] == pytest.approx(0.1)
    assert together["share_of_centralized"] == pytest.approx(0.75)


@pytest.mark.parametrize(("pooled", "doubted"), [(0.7, True), (0.79, False), (None, False)])
def test_a_clear_lead_over_pooling_is_doubted(pooled, doubted):
    runs = [entry("federated", 0, 0.8), *([entry("centralized", 0, pooled)] if pooled else [])]
    assert bool(caution(summarise_rows(rows_of(runs)))) == doubted


def test_an_arrival_tells_boards_needed_gain_and_forgetting():
    def part(a, b):
        return {"map50": (a + b) / 2, "classes": {"a": a, "b": b}, "designs": {}}

    shared = {"before_arrival": part(0.8, 0.8), "earlier": part(0.9, 0.7)}
    runs = [
        entry("federated", 0, 0.5, count, newcomer={"map50": score}, **shared)
        for count, score in [(0, 0.1), (20, 0.9), (5, 0.5), (10, 0.73)]
    ]
    (found,) = summarise_arrival(rows_of(runs), enough=0.9)
    assert found["boards_needed"] == 10
    last = found["rows"][-1]
    assert (last["boards"], last["worst"]) == (20, "class b")
    assert (last["worst_change"], last["gain_at_other_sites"]) == pytest.approx((-0.1, 0.8))


def test_what_a_newer_fedaoi_wrote_is_not_taken_for_damage(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(state, "FORMAT", state.FORMAT + 1)
        state.save_result(tmp_path, state.RunRecord())
        state.save_checkpoint(tmp_path / state.CHECKPOINT, state.RunRecord(), {})
    with pytest.raises(ServiceError, match="a newer fedaoi"):
        state.load_result(tmp_path)
    with pytest.raises(ServiceError, match="a newer fedaoi"):
        state.load_checkpoint(tmp_path / state.CHECKPOINT)


def test_a_federations_classifier_is_that_of_the_pooled_labels(tmp_path, boards, backbone):
    run, pooled = planned(
        tmp_path,
        boards,
        arms=["federated", "centralized"],
        model={"architectures": "yolov8-agnostic"},
        training={"steps": 2, "rounds": 1, "curve_points": 1},
    )
    execute(run, tmp_path / "run")
    sums = read_sums(ModelFolder.open(tmp_path / "run" / "model"))
    assert sums.names == run.classes
    assert sums == sums_of_labels(pooled.sites["all"], run.framing, run.scale)
