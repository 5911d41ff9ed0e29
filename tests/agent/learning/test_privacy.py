"""A real station's differential privacy, and what its Model page says it has gained."""

import threading
from collections import Counter

import numpy as np
import pytest
import safetensors.numpy

from agent.learning.config import LearningConfig
from agent.learning.federated import FederatedLearner
from agent.learning.gains import by_class
from agent.learning.job_runner import JobRunner
from agent.learning.model_slots import ModelSlots
from benchmarks.rig.deployment import Deployment
from benchmarks.rig.mosquitto import free_port
from benchmarks.rig.sites import LabelsOnlyStation, made_up_counts
from federation.compression import unpack
from federation.privacy.accounting import noise_multiplier_for
from federation.privacy.gaussian import STATED_SAMPLES
from federation.privacy.site import heartbeat
from federation.tensors import fingerprint
from federation.update import LocalPlan
from federation.wire.blobs import BlobStore
from federation.wire.messages import TrainRequest
from federation.worker import TaskDeclined
from models.folder import STARTER, ModelFolder
from tests.support.federation import synthetic_samples


def test_a_station_noises_each_update_and_stops_when_its_budget_is_used_up(tmp_path, monkeypatch):
    monkeypatch.setattr(JobRunner, "run", lambda _self, _activity, call, _cancelled: call())
    keys, privacy = Deployment(tmp_path, free_port()).enrol("north"), {"epsilon": 3, "rounds": 1}
    config = LearningConfig.model_validate(keys | {"privacy": privacy})
    station, starter = LabelsOnlyStation(synthetic_samples(tmp_path, 6)), ModelFolder.open(STARTER)

    def start():
        slots = ModelSlots(tmp_path, STARTER, station)
        return FederatedLearner("north", JobRunner(config, "north", tmp_path, station, slots))

    design = starter.manifest.model_dump(include={"architecture", "classes", "scale"})
    request = TrainRequest(
        **design,
        round=1,
        lineage=0,
        fingerprint=fingerprint(design["architecture"], design["classes"]),
        plan=LocalPlan(steps=1),
        global_weights=BlobStore(tmp_path / "blobs").put(
            safetensors.numpy.save(starter.load_weights())
        ),
    )
    learner = start()
    told = heartbeat(learner.status(), config.privacy.policy, secure_rounds=False)
    assert (told.samples, told.label_revision) == (1, 0)
    result = learner.train(request, threading.Event())
    update = unpack(result.data, "north", result.samples, result.steps, 1 << 30)
    noise = config.privacy.clip_norm * noise_multiplier_for(3, 1e-5, 1)
    assert np.std(update.delta["model.5.conv.weight"]) == pytest.approx(noise, rel=0.05)
    assert (update.samples, update.class_mix) == (STATED_SAMPLES, None)

    learner = start()
    assert learner.report()["privacy"]["budget"]["epsilon_spent"] == pytest.approx(3, abs=0.01)
    assert learner.status().samples == 0
    with pytest.raises(TaskDeclined, match="budget is used up"):
        learner.train(request, threading.Event())


def test_only_a_clear_gain_on_a_class_with_few_own_labels_is_credited_to_others():
    def counts(found):
        short, spur, void = (
            made_up_counts(n, label=c) for n, c in zip(found, classes, strict=False)
        )
        return short + spur + void

    classes = ("short", "spur", "void", "unseen")
    rows = by_class(counts((10, 10, 30)), counts((38, 38, 31)), Counter(short=50, spur=2), classes)
    assert [row["from_others"] for row in rows] == [False, True, False, False]
    assert (rows[1]["own_labels"], rows[1]["defects"], rows[3]["live"]) == (2, 40, None)
