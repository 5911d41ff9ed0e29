"""The detector with one row, which leaves names to the classifier."""

from dataclasses import replace

import numpy as np
import pytest

from boards.samples import STARTER_CLASSES
from models.folder import is_statistic
from models.framing import ONE_PASS
from models.networks.architectures.yolov8_resnet import CLASS_AGNOSTIC
from models.networks.building import initial_weights
from models.networks.classes import class_rows, remap_classes
from models.training.finetune import Plan, fine_tune
from tests.support.boards import write_samples

NAME = CLASS_AGNOSTIC.name


@pytest.fixture(scope="module")
def weights(backbone):
    return initial_weights(NAME, STARTER_CLASSES)


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[n], other[n]) for n in one)


def test_its_weights_hold_nothing_that_sites_with_other_classes_disagree_about(weights):
    assert same(weights, initial_weights(NAME, ["stain"]))
    assert same(weights, remap_classes(weights, STARTER_CLASSES, ["stain", "spur"]))
    assert not class_rows(weights) and not any(map(is_statistic, weights))


def test_it_learns_the_same_whatever_the_defects_are_called(weights, tmp_path):
    samples = write_samples(tmp_path, 2)

    def trained_as(name):
        boards = [
            replace(
                one,
                boxes=replace(one.boxes, labels=(name,) * len(one.boxes)),
                annotated_classes=frozenset([name]),
            )
            for one in samples
        ]
        classes = ["first", "last"]
        return fine_tune(weights, NAME, classes, boards, Plan(1), scale=1, framing=ONE_PASS).weights

    first = trained_as("first")
    assert same(first, trained_as("last"))
    scores = "model.20.cv3.0.defect.weight"
    assert not np.array_equal(first[scores], weights[scores])
