"""A site keeps the classes that it has no label of, whatever they are called."""

from dataclasses import replace

import numpy as np
import pytest

from boards.samples import STARTER_CLASSES
from models.detector.detector import Detector
from models.detector.torch_runtime import TorchRuntime
from models.folder import STARTER, ModelFolder
from models.networks.architectures import DEFAULT
from models.networks.building import build_network, initial_weights
from models.training.finetune import FineTunePlan, fine_tune
from tests.support.boards import board, write_samples

WEIGHTS = ModelFolder.open(STARTER).load_weights()
# Under other names, nothing can be drawn for them.
CLASSES = [f"own_{name}" for name in STARTER_CLASSES]
STATISTIC = "model.3.bn.running_mean"


@pytest.fixture(scope="module")
def only_shorts(tmp_path_factory):
    """The other defects on these boards are taught as background, as harshly as can be."""

    def relabelled(sample):
        shorts = sample.boxes[[label == "short" for label in sample.boxes.labels]]
        return replace(sample, boxes=replace(shorts, labels=("own_short",) * len(shorts)))

    return [relabelled(sample) for sample in write_samples(tmp_path_factory.mktemp("site"), 4)]


def confidence_in_the_others(weights):
    detector = Detector(TorchRuntime(build_network(DEFAULT, 7, weights)), CLASSES, 16)
    found = detector.detect_once(board(2, 12)[0], None, 0.01)
    return found[[label != "own_short" for label in found.labels]].confidence[:8].sum() / 8


def test_absent_classes_are_still_called_after_a_round(only_shorts):
    kept, plain = (
        fine_tune(
            WEIGHTS,
            DEFAULT,
            CLASSES,
            only_shorts,
            FineTunePlan(40, hold_absent_classes=hold_absent_classes),
            scale=1,
        ).weights
        for hold_absent_classes in (True, False)
    )
    assert confidence_in_the_others(kept) > 2 * confidence_in_the_others(plain)
    assert np.array_equal(kept[STATISTIC], WEIGHTS[STATISTIC])


def test_a_model_that_knows_nothing_yet_learns_its_statistics(only_shorts):
    fresh = initial_weights(DEFAULT, CLASSES)
    tuned = fine_tune(fresh, DEFAULT, CLASSES, only_shorts, FineTunePlan(1), scale=1).weights
    assert not np.array_equal(tuned[STATISTIC], fresh[STATISTIC])
