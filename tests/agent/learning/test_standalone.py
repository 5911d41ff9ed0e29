"""A station with no broker. Jobs run in this process, to load torch only once."""

import time
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest

from agent.learning import jobs
from agent.learning.config import LearningConfig
from agent.learning.job_runner import JobRunner
from agent.learning.service import Learning
from boards.boxes import Boxes
from boards.images import encode_image
from boards.samples import Sample
from export.folder import export_folder
from federation.errors import FederationError
from federation.gate import Finding
from models.classifier.storage import read_sums
from models.folder import STARTER, WEIGHTS, ModelFolder
from models.networks.building import initial_weights
from models.networks.starting_point import open_start
from models.training.network_choice import misfit_of
from rig.mosquitto import wait_for
from rig.sites import LabelsOnlyStation
from service.job import Job
from tests.support.data_commands import Command
from tests.support.faults import made_up
from tests.support.federation import nudged_starter, synthetic_samples
from tests.support.station import board_image


@pytest.fixture(autouse=True)
def jobs_in_this_process(monkeypatch):
    monkeypatch.setattr(JobRunner, "run", lambda _self, _activity, call, _cancelled: call())
    monkeypatch.setattr("agent.learning.job_runner.RECOUNT_SECONDS", 0)


@contextmanager
def learning_alone(folder, station, **hold_out):
    alone = {"new_labels": 12, "pause_seconds": 0, "steps": 2}
    config = LearningConfig(int8=False, alone=alone, hold_out={"share": 0.4, **hold_out})
    learning = Learning(config, "line-1", folder, station, nudged_starter(folder / "first", 0).path)
    learning.start()
    try:
        yield learning
    finally:
        learning.stop()


def outcomes(learning, count):
    rounds = wait_for(lambda: len(found := learning.status()["rounds"]) == count and found)
    return [each["outcome"] for each in rounds]


def test_it_trains_on_enough_new_labels_asks_when_unsure_and_takes_a_new_class(tmp_path):
    samples, station = synthetic_samples(tmp_path, 12), LabelsOnlyStation()
    with learning_alone(tmp_path, station, min_defects=1000) as learning:
        with pytest.raises(FederationError, match="no labelled boards"):
            learning.request_round()
        station.label(samples)
        assert outcomes(learning, 1) == ["awaiting_approval"]
        assert station.models == [] and learning.status()["new_labels"] == 0
        learning.approve(learning.status()["waiting"]["id"], "ana")
        with pytest.raises(FederationError, match="kept for faults that have no class"):
            learning.add_class("Unknown")
        learning.add_class("Solder bridge")
        wait_for(lambda: learning.status()["classes"][-1] == "solder_bridge")
    trained, grown = (folder.manifest for folder in station.models)
    assert grown.parent == trained.parent and grown.classes[:-1] == trained.classes
    assert grown.detector_id == trained.detector_id
    assert trained.thresholds.items() < grown.thresholds.items()


def test_a_model_that_passes_the_gate_but_loses_a_known_fault_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(JobRunner, "_on_hold_out", lambda *_: Finding("pass", "it is better"))
    station = LabelsOnlyStation(synthetic_samples(tmp_path, 12))
    station.losing_products = ["mk2"]
    with learning_alone(tmp_path, station) as learning:
        assert outcomes(learning, 1) == ["awaiting_approval"]
        assert "known fault of mk2 could escape" in learning.status()["waiting"]["finding"]


def test_a_trainer_that_hangs_is_stopped_with_an_alarm_and_a_word_on_the_page(
    tmp_path, monkeypatch
):
    monkeypatch.undo()
    monkeypatch.setattr("service.job.IDLE_SECONDS", 1)
    monkeypatch.setattr("agent.learning.job_runner.Job", lambda *_: Job(partial(time.sleep, 600)))
    station = LabelsOnlyStation(synthetic_samples(tmp_path, 12))
    with learning_alone(tmp_path, station) as learning:
        assert "made no progress" in wait_for(lambda: station.alarms.get("learning"))
        assert "made no progress" in learning.status()["problem"]


def test_the_gate_refuses_worse_models_and_the_third_refusal_returns_to_the_release(
    tmp_path, monkeypatch
):
    starts = []

    def make_model(job, _parent, out):
        starts.append(job.weights)
        nudged_starter(out, len(starts)).updated(scale=0.25 if len(starts) < 4 else 1.0)

    monkeypatch.setattr(jobs, "make_model", make_model)
    station = LabelsOnlyStation(synthetic_samples(tmp_path, 11))
    with learning_alone(tmp_path, station, min_defects=8) as learning:
        for count in range(1, 5):
            learning.request_round()
            found = outcomes(learning, count)
        live = learning._slots.live_entry
        assert (live.trained_to_round, live.lost_rounds) == (4, ((1, 3),))
    assert found == ["released", "refused", "refused", "refused"]
    assert [start.name == WEIGHTS for start in starts] == [True, False, False, True]
    assert len(station.models) == 1


def test_an_offered_model_goes_through_the_gate_and_a_lost_class_takes_a_person(tmp_path, capsys):
    samples, fedaoi = synthetic_samples(tmp_path, 11), Command(capsys)
    (config := tmp_path / "agent.toml").write_text('name = "line-1"\nstate_dir = "."\n')
    starter = open_start(STARTER)

    def offer(classes, weights=None):
        start = starter.with_classes(classes)
        facts = {"architecture": start.architecture, "scale": 1, "thresholds": {}}
        model = export_folder(weights or start.weights, tmp_path / "m", classes=classes, **facts)
        fedaoi.run("fleet", "offer", model.path, "--config", config)
        wait_for(lambda: not (tmp_path / "learning" / "offered").exists())
        return model.manifest.id

    station = LabelsOnlyStation(samples)
    with learning_alone(tmp_path, station, min_defects=4) as learning:
        offer(starter.classes, initial_weights(starter.architecture, starter.classes))
        assert "an offer is refused" in learning.status()["events"][0]["text"]
        assert station.models == []

        wider = offer((*starter.classes, "void"))
        assert learning.status()["live"]["id"] == wider
        narrower = offer(("void",))
        assert "no class for the hold-out's" in learning.status()["waiting"]["finding"]
        learning.approve(narrower, "ana")
        learning.roll_back("ana")
        assert [folder.manifest.id for folder in station.models] == [wider, narrower, wider]


def of_many_sizes(folder, count):
    """Boards with a small and a large blot each, under two names."""
    folder.mkdir()
    for number in range(count):
        image, at = board_image(number % 3).copy(), 20 + 5 * number
        xyxy = [[at, 20, at + 12, 32], [at, 100, at + 150, 250]]
        for (left, top, right, bottom), shade in zip(xyxy, (250, 90), strict=True):
            image[top:bottom, left:right] = shade
        (path := folder / f"{number}.jpg").write_bytes(encode_image(image))
        yield Sample(path, Boxes.of(xyxy, ["speck", "blot"]))


def test_labels_that_do_not_suit_the_network_bring_one_that_does(tmp_path, backbone, monkeypatch):
    samples, station = list(of_many_sizes(tmp_path / "boards", 20)), LabelsOnlyStation()
    examples = made_up(["speck", "blot"])
    boards = [(one.image.stem, examples) for one in samples]
    monkeypatch.setattr(station.examples, "by_board", lambda _: boards)
    with learning_alone(tmp_path, station, min_defects=1000) as learning:
        station.label(samples)
        waiting = wait_for(lambda: learning.status()["waiting"], 600)
        assert "yolov8-agnostic, as most defects are 12 to 150 px" in waiting["finding"]
        assert "has not learnt missing_hole" in waiting["finding"]
        wait_for(lambda: learning.status()["misfit"]["defects_needed"])
        assert station.models == []
        learning.approve(waiting["id"], "ana")
        wait_for(lambda: not learning.status()["misfit"])
        moved, trained_on = station.models[0].manifest, learning.status()["training_boards"]
        assert (moved.architecture, moved.classes) == ("yolov8-agnostic", ("blot", "speck"))
        assert trained_on < 20 and moved.examples == dict.fromkeys(moved.classes, trained_on)

        boards[:] = [(key, examples[[0]]) for key, _ in boards]
        learning.request_round()
        assert outcomes(learning, 1) == ["awaiting_approval"]
        learning.approve(learning.status()["waiting"]["id"], "ana")
        assert station.models[1].manifest.examples == {"speck": trained_on}
        for model in station.models:
            assert learning.contributed_sums(model.manifest) == read_sums(model)


def test_a_network_is_kept_for_defects_of_one_size_and_for_too_few_labels(tmp_path):
    starter, mixed = ModelFolder.open(STARTER).manifest, list(of_many_sizes(tmp_path / "b", 20))
    by_scale = [replace(one, boxes=one.boxes[[1]], scale=0.1) for one in mixed]
    by_scale += [replace(one, boxes=one.boxes[[0]]) for one in mixed]
    assert misfit_of(starter, mixed[:10])
    assert not misfit_of(starter, mixed[:9]) and not misfit_of(starter, by_scale)


def test_new_names_that_are_ready_together_make_one_model(tmp_path, monkeypatch):
    station, proposed = LabelsOnlyStation(), {"void": 10, "dent": 12, "rare": 1}
    monkeypatch.setattr(station, "proposals", lambda _: dict(proposed))
    monkeypatch.setattr(station, "settle_proposal", lambda name, *_: proposed.pop(name))
    with learning_alone(tmp_path, station):
        (model,) = wait_for(lambda: station.models, 300)
    assert model.manifest.classes[-2:] == ("void", "dent")


def test_without_pytorch_it_starts_no_round_and_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr("agent.learning.job_runner.can_train", lambda: False)
    with learning_alone(tmp_path, LabelsOnlyStation(synthetic_samples(tmp_path, 12))) as learning:
        for ask in (learning.request_round, partial(learning.add_class, "void")):
            with pytest.raises(FederationError, match="--with-training"):
                ask()
        time.sleep(1.2)  # Two turns of the loop, each of which would have started a round.
        status = learning.status()
        assert (status["rounds"], status["activity"], status["problem"]) == ([], "", None)
