"""Counts by size lead a fleet to the network that the pooled boxes would."""

from pathlib import Path

import numpy as np
import pytest

from boards.boxes import Boxes
from boards.samples import Sample
from models.folder import STARTER, ModelFolder
from models.training.network_choice import count_sizes, misfit_by_counts, misfit_of

MODEL = ModelFolder.open(STARTER).manifest


def boards(side, count):
    sides = side * np.random.default_rng(side).uniform(0.8, 1.25, count)
    return [Sample(Path("none.jpg"), Boxes.of([0, 0, one, one], ["spur"])) for one in sides]


def by_counts(*sites, named=True):
    counts = np.sum([count_sizes(MODEL, site) for site in sites], axis=0)
    return misfit_by_counts(MODEL, counts, named)


def test_sites_that_each_suit_the_network_may_not_suit_it_together():
    small, large = boards(16, 30), boards(200, 30)
    assert by_counts(small) is by_counts(large) is by_counts(small, boards(40, 30), []) is None
    assert by_counts(small[:10], large[:9]) is None
    fleet, pooled = by_counts(small, large), misfit_of(MODEL, small + large)
    assert (fleet.architecture, fleet.defects) == ("yolov8-agnostic", 60)
    assert (fleet.architecture, fleet.framing) == (pooled.architecture, pooled.framing)
    assert fleet.scale == pytest.approx(pooled.scale)


def test_with_no_classifier_to_name_its_calls_the_network_has_a_row_for_each_class():
    misfit = by_counts(boards(16, 30), boards(200, 30), named=False)
    assert misfit.architecture == "yolov8-resnet"
