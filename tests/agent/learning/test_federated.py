"""What a station does with a release whose signature was good. The checks are all real."""

import json
import threading

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from agent.learning.config import LearningConfig
from agent.learning.federated import FederatedLearner
from agent.learning.job_runner import JobRunner
from agent.learning.model_slots import ModelSlots
from agent.learning.service import Learning
from aggregator.rounds.evaluation import EvaluationReport
from boards.synthetic import Design, Look, render
from export.classes import with_classes
from export.classifier import with_classifier
from export.folder import export_folder
from federation.client_state import ClientState
from federation.errors import FederationError
from federation.gate import Finding
from federation.tensors import fingerprint
from federation.wire.blobs import BlobStore
from federation.wire.messages import EvaluateRequest, ModelFiles, Release, RoundResult
from fileio.errors import NewerFormatError
from fileio.hashing import file_hash
from fileio.state_file import read_state
from models.classifier import Sums
from models.folder import MANIFEST, PLAIN_ONNX, STARTER, ModelFolder
from models.framing import ONE_PASS
from models.golden import Golden
from models.inspector import Inspector, Recipe
from models.networks.building import initial_weights
from rig.deployment import Deployment
from rig.mosquitto import Mosquitto, free_port, wait_for
from rig.sites import LabelsOnlyStation
from tests.support.faults import made_up
from tests.support.federation import (
    needs_mosquitto,
    nudged_starter,
    synthetic_samples,
)


class Site:
    def __init__(self, folder, samples, name="north", first=None, **settings):
        settings |= {"niceness": 0, "hold_out": {"share": 0.5}}
        keys = Deployment(folder, free_port()).enrol("north")
        config = LearningConfig.model_validate({"int8": False} | keys | settings)
        self.station = LabelsOnlyStation(samples)
        first = first or nudged_starter(folder / "first", 0).path
        self.slots = ModelSlots(folder, first, self.station)
        self.federated = FederatedLearner(
            name, JobRunner(config, name, folder, self.station, self.slots)
        )
        self.store = BlobStore(folder / "blobs")

    def files(self, model, **claims):
        manifest = model.manifest
        truth = {
            "id": manifest.id,
            "fingerprint": fingerprint(manifest.architecture, manifest.classes),
        }
        files = self.store.put_files(model.path, [MANIFEST, *manifest.hashes])
        return ModelFiles(files=files, **truth | claims)

    def install(self, model, rollback=False, withdrawn=(), reissued=(), **claims):
        files = self.files(model, **claims)
        release = Release(sequence=2, model=files, rollback=rollback, withdrawn=withdrawn)
        release = release.model_copy(update={"reissued": dict(reissued)})
        self.federated.install(release, threading.Event())
        return self.slots.state.events[0].text


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return synthetic_samples(tmp_path_factory.mktemp("boards"), 20)


@pytest.fixture
def model(tmp_path):
    return nudged_starter(tmp_path / "new", 1)


def rehashed(model):
    hashes = {name: file_hash(model.path / name) for name in model.manifest.hashes}
    return model.updated(hashes=hashes)


def test_a_release_no_worse_on_the_hold_out_goes_live_as_the_stations_own(tmp_path, samples, model):
    site = Site(tmp_path, samples, int8=True)
    site.install(model)
    (live,) = site.station.models
    assert live.manifest.id == model.manifest.id and live.path != model.path
    assert "int8" in live.manifest.metrics
    site.slots.make_up_proof(lambda: False)
    assert site.station.proofs == [(model.manifest.id, None)]


def test_a_new_classifier_keeps_the_live_detector_as_it_is(tmp_path, samples, model, backbone):
    site = Site(tmp_path, samples, int8=True)
    site.install(model)
    before = site.slots.live.manifest
    site.federated._runner.validate = None
    named = with_classifier(model, Sums.of(made_up(["stain"] * 5)), tmp_path / "named")
    assert "only its names are new" in site.install(named)
    live = site.slots.live.manifest
    assert (live.id, live.examples) == (named.manifest.id, {"stain": 5})
    assert (live.thresholds, live.metrics) == (before.thresholds, before.metrics)
    assert before.hashes.items() < live.hashes.items() and "int8" in live.metrics
    site.install(model, rollback=True)
    assert site.slots.live.manifest.hashes == before.hashes


def test_a_release_that_only_adds_classes_changes_no_call_of_the_live_model(tmp_path, samples):
    site = Site(tmp_path, [], first=STARTER)
    before, release = site.slots.live, nudged_starter(tmp_path / "release", 0)
    assert any(".int8." in name for name in before.manifest.hashes)
    assert before.manifest.thresholds != release.manifest.thresholds
    site.federated._runner.validate = None
    for name in ("stain", "dent"):
        release = with_classes(release, (*release.manifest.classes, name), tmp_path / name)
        assert "only its names are new" in site.install(release)
    after = ModelFolder.open(site.slots.live.path)
    assert (after.manifest.id, after.manifest.classes[-1]) == (release.manifest.id, "dent")
    assert before.manifest.thresholds.items() < after.manifest.thresholds.items()
    assert after.manifest.detector_id == before.manifest.detector_id  # so nothing is taught again
    assert after.manifest.parent is None  # or it would call shorts on assembled boards
    clean = render(Design.random(0, (320, 256)), Look.random(0), 99)[0]
    for recipe in (Recipe(), Recipe(golden=Golden(clean))):
        old, new = (
            Inspector(one, 1).inspect_file(samples[0].image, recipe) for one in (before, after)
        )
        assert len(old.defects) and old.defects.to_json() == new.defects.to_json()


@pytest.mark.parametrize("fate", ["waits", "refused"])
def test_names_reach_the_line_without_the_detector_that_they_come_with(
    tmp_path, model, backbone, fate
):
    site = Site(tmp_path, [])
    first, runner = site.slots.live.manifest, site.federated._runner
    runner._on_hold_out = lambda *_: Finding(
        "pass" if fate == "waits" else "fail", "", needs_person=True
    )
    runner.run_beside = lambda call, _: call()
    release = with_classes(model, (*first.classes, "stain"), tmp_path / "extended")
    for names in (["stain"], ["stain", "dent"]):
        named = with_classifier(release, Sums.of(made_up(names * 5)), tmp_path / "named")
        site.install(named)
        live, waiting = site.slots.live.manifest, site.slots.state.waiting
        assert (live.detector_id, live.classes) == (first.detector_id, named.manifest.classes)
        assert set(live.examples) == set(names)
        assert (waiting and waiting.id) == (named.manifest.id if fate == "waits" else None)
        assert site.federated.status().note.startswith(f"release 2 {fate}")
    void = Sums.of(made_up(["void"] * 5))
    # Names that would cost the second look a known fault stay off, even with the live detector.
    site.station.losing_products = ["mk2"]
    site.install(with_classifier(release, void, tmp_path / "named"))
    site.install(with_classifier(site.slots.live, void, tmp_path / "names only"))
    assert "a known fault of mk2 could escape" in site.slots.state.waiting.finding
    assert site.slots.live.manifest == live
    site.station.losing_products = []
    site.slots.pin(True, "ana")
    site.install(with_classifier(release, void, tmp_path / "named"))
    assert site.slots.live.manifest == live
    site.slots.withdraw((first.id,))
    assert site.slots.runs_withdrawn


def test_a_class_agnostic_model_gains_a_class_and_keeps_its_threshold(tmp_path, backbone):
    name, site = "yolov8-agnostic", Site(tmp_path, [])
    settings = {"architecture": name, "scale": 1, "framing": ONE_PASS, "classes": ["spur"]}
    weights = initial_weights(name, ["spur"])
    model = export_folder(weights, tmp_path / "m", thresholds={"spur": 0.6}, **settings)
    extended = with_classes(model, ["spur", "stain"], tmp_path / "extended")
    assert extended.manifest.id == model.manifest.id
    site.federated._runner._on_hold_out = lambda *_: Finding("pass", "")
    for release in (model, extended):
        site.install(release)
    assert site.slots.live.manifest.thresholds == {"spur": 0.6, "stain": 0.6}


def test_a_report_counts_the_hold_outs_defects_by_size(tmp_path, samples, model):
    site = Site(tmp_path, samples[:6])
    files = site.files(model)
    request = EvaluateRequest(round=1, candidate=files, release=files)
    data = site.federated.evaluate(request, threading.Event()).data
    report = EvaluationReport.read("north", data, model.manifest.classes)
    assert sum(report.sizes) == 2 * sum(report.release.defects.values()) > 0


def test_a_worse_release_is_refused_unless_it_is_a_rollback(tmp_path, samples, model):
    site = Site(tmp_path, samples)
    half_blind = model.updated(scale=0.25)
    assert "below the best release" in site.install(half_blind)
    assert site.station.models == []
    assert site.federated.status().note.startswith("release 2 refused: mAP50 is")
    assert "fleet was rolled back" in site.install(half_blind, rollback=True)
    assert len(site.station.models) == 1 and site.federated.status().note == ""
    assert site.station.proofs == []
    for _ in range(2):
        site.slots.make_up_proof(lambda: False)
    assert site.station.proofs == [(model.manifest.id, site.slots.state.previous.id)]


@pytest.mark.parametrize("pinned", [False, True])
def test_a_withdrawn_model_leaves_a_line_that_missed_the_rollback(tmp_path, samples, model, pinned):
    site = Site(tmp_path, samples)
    first = site.slots.live.manifest.id
    site.install(model)
    site.slots.pin(pinned, "ana")
    worse = nudged_starter(tmp_path / "later", 2).updated(scale=0.25)
    site.install(worse, withdrawn=(model.manifest.id,), reissued={first: 7})
    assert site.slots.runs_withdrawn == pinned
    site.slots.pin(False, "ana")
    assert site.slots.live.manifest.id in (first, worse.manifest.id)
    assert pinned or (site.slots.live_entry.id, site.slots.live_entry.release) == (first, 7)
    assert not site.slots.runs_withdrawn


def test_with_no_sound_model_to_go_back_to_the_release_goes_live_unasked(tmp_path, model):
    site = Site(tmp_path, [], approval="always")
    site.install(model, withdrawn=(site.slots.live.manifest.id,))
    assert site.slots.live.manifest.id == model.manifest.id
    with pytest.raises(FederationError, match="has withdrawn"):
        site.slots.roll_back("ana")


def test_a_station_that_starts_on_a_withdrawn_model_takes_the_release_again(tmp_path):
    site = Site(tmp_path, [])
    site.federated._client._file.change(handled_release=2)
    assert Site(tmp_path, []).federated._client._file.value.handled_release == 2
    site.slots.withdraw((site.slots.live.manifest.id,))
    assert Site(tmp_path, []).federated._client._file.value.handled_release == 0


@pytest.mark.parametrize("name", ["member.json", "federated.json", "privacy-budget.json"])
def test_state_of_a_newer_format_stops_the_start_and_damaged_state_is_kept(tmp_path, name):
    newer = '{"format_version": 3, "handled_release": [7]}'
    (tmp_path / name).write_text(newer)
    with pytest.raises(NewerFormatError, match=f"{name}: a newer fedaoi wrote this"):
        Site(tmp_path, [], privacy={"epsilon": 3})
    assert (tmp_path / name).read_text() == newer

    (tmp_path / name).write_text("{")
    site = Site(tmp_path, [], privacy={"epsilon": 3})
    assert (tmp_path / name).with_suffix(".damaged").read_text() == "{"
    stopped = site.federated.report()["privacy"]["budget"]["stopped"]
    assert bool(stopped) == (name == "privacy-budget.json")


def test_broken_releases_never_reach_the_line_even_with_no_labels(tmp_path, model):
    site = Site(tmp_path, [])
    assert "not the model, architecture and classes" in site.install(model, fingerprint="0" * 64)

    graph = onnx.load(model.path / PLAIN_ONNX)
    for tensor in graph.graph.initializer:
        if list(tensor.dims) == [len(model.manifest.classes)]:
            tensor.CopyFrom(numpy_helper.from_array(np.full(tensor.dims, -1e4, "f"), tensor.name))
    onnx.save(graph, model.path / PLAIN_ONNX)
    assert "does not match its hash" in site.install(model)
    assert "scores everything as zero" in site.install(rehashed(model))

    (model.path / PLAIN_ONNX).write_bytes(b"not a graph")
    assert "is refused" in site.install(rehashed(model))
    assert site.station.models == []


def test_damage_to_the_live_model_is_not_held_against_a_release(tmp_path, samples, model):
    site = Site(tmp_path, samples[:4])
    (site.slots.live.path / PLAIN_ONNX).write_bytes(b"rot")
    assert "could not be compared with the live model" in site.install(model)
    assert site.slots.live.manifest.id == model.manifest.id


def test_under_change_control_a_sound_release_waits(tmp_path, model):
    site = Site(tmp_path, [], approval="always")
    assert "needs approval" in site.install(model)
    assert site.station.models == [] and site.slots.state.waiting.id == model.manifest.id


def test_a_name_that_cannot_be_a_topic_is_explained(tmp_path):
    with pytest.raises(FederationError, match="'Line 1' cannot name a site"):
        Site(tmp_path, [], name="Line 1")


@needs_mosquitto
def test_an_unreachable_broker_is_an_alarm_that_clears_itself(tmp_path, monkeypatch):
    monkeypatch.setattr("agent.learning.federated.OUTAGE_SECONDS", 0.2)
    monkeypatch.setattr("agent.learning.service.ALARM_SECONDS", 0.05)
    broker, station = Mosquitto(tmp_path), LabelsOnlyStation()
    config = LearningConfig.model_validate(Deployment(tmp_path, broker.port).enrol("north"))
    learning = Learning(config, "north", tmp_path, station)
    learning.start()
    try:
        wait_for(lambda: "Connection refused" in station.alarms.get("broker", ""))
        with broker:
            wait_for(lambda: not station.alarms)
    finally:
        learning.stop()


def test_a_model_goes_by_its_newest_release_and_knows_the_labels_that_it_has_seen(tmp_path):
    site = Site(tmp_path, [])
    learner, log = site.federated, site.federated._runner.training_log
    for number, update, labels in (
        (1, "accepted", (1, 2)),
        (2, "late", (3,)),
        (3, "accepted", (4,)),
    ):
        learner._state_file.change(sent=(number, labels[-1]), sent_labels=labels)
        learner.on_results((RoundResult(round=number, outcome="released", update=update),))
    assert [log.seen_by(number, ()) for number in (0, 2, 3)] == [set(), {1, 2}, {1, 2, 4}]
    learner._state_file.change(sent=(4, 5), sent_labels=(2, 5), lost_rounds=((1, 3),))
    learner.on_results((RoundResult(round=4, outcome="released", update="accepted"),))
    assert (log.seen_by(4, ((1, 3),)), log.seen_by(3, ())) == ({2, 5}, {1, 2, 4})
    release = Release(sequence=7, model=site.files(site.slots.live), trained_to_round=2)
    learner.install(release, threading.Event())
    assert (site.slots.live_entry.release, site.slots.live_entry.trained_to_round) == (7, 2)


def test_the_keys_of_format_1_are_renamed_on_opening(tmp_path):
    (tmp_path / "federated.json").write_text('{"format_version": 1, "news": [{"round": 4}]}')
    reply = {"round": 4, "stage": "training", "fingerprint": "0" * 64, "subject": "s"}
    (member := tmp_path / "old.json").write_text(json.dumps({"considered": 3, "answer": reply}))
    assert Site(tmp_path, []).federated.report()["rounds"][0]["round"] == 4
    state = read_state(member, ClientState)
    assert (state.format_version, state.handled_release, state.reply.round) == (2, 3, 4)
