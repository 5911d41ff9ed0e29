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
from federation.compression import unpack
from federation.privacy.accounting import noise_multiplier_for
from federation.privacy.gaussian import STATED_SAMPLES
from federation.privacy.site import disclosed
from federation.tensors import fingerprint
from federation.update import LocalPlan
from federation.wire.blobs import BlobStore
from federation.wire.messages import TrainRequest
from federation.wire.secure_messages import SecurePlan
from federation.worker import TaskDeclined
from models.folder import STARTER, ModelFolder
from rig.deployment import Deployment
from rig.mosquitto import free_port
from rig.sites import LabelsOnlyStation, made_up_counts
from tests.support.federation import synthetic_samples


def config_with(folder, **privacy):
    keys = Deployment(folder, free_port()).enrol("north")
    return LearningConfig.model_validate(keys | {"privacy": privacy})


def start_learner(folder, config):
    station = LabelsOnlyStation(synthetic_samples(folder, 6))
    slots = ModelSlots(folder, STARTER, station)
    return FederatedLearner("north", JobRunner(config, "north", folder, station, slots))


def train_request(folder, secure=None):
    starter = ModelFolder.open(STARTER)
    design = starter.manifest.model_dump(include={"architecture", "classes", "scale"})
    return TrainRequest(
        **design,
        round=1,
        lineage=0,
        fingerprint=fingerprint(design["architecture"], design["classes"]),
        plan=LocalPlan(steps=1),
        global_weights=BlobStore(folder / "blobs").put(
            safetensors.numpy.save(starter.load_weights())
        ),
        secure=secure,
    )


def test_each_training_for_a_secure_sum_has_a_seed_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(JobRunner, "train", lambda _self, _what, call, _stop: call.args[0].seed)
    learner = start_learner(tmp_path, config_with(tmp_path))
    for secure, distinct in ((None, 1), (SecurePlan(invited={"north": ""}), 2)):
        request = train_request(tmp_path, secure)
        assert len({learner.train(request, threading.Event()).data for _ in range(2)}) == distinct


def test_a_station_noises_each_update_and_stops_when_its_budget_is_used_up(tmp_path, monkeypatch):
    monkeypatch.setattr(JobRunner, "run", lambda _self, _activity, call, _cancelled: call())
    config, request = config_with(tmp_path, epsilon=3, rounds=1), train_request(tmp_path)
    learner = start_learner(tmp_path, config)
    told = disclosed(learner.status(), config.privacy.policy, secure_rounds=False)
    assert (told.samples, told.label_revision) == (1, 0)
    result = learner.train(request, threading.Event())
    update = unpack(result.data, "north", result.samples, result.steps, 1 << 30)
    noise = config.privacy.clip_norm * noise_multiplier_for(3, 1e-5, 1)
    assert np.std(update.delta["model.5.conv.weight"]) == pytest.approx(noise, rel=0.05)
    assert update.samples == STATED_SAMPLES

    learner = start_learner(tmp_path, config)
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
