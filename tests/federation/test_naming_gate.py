import numpy as np
import pytest

from federation import class_sums, naming_gate
from federation.privacy.integer_vector import IntegerVector


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ([20, 18, 0, 18, 0], [30, 27, 1, 0, 0], "pass"),
        ([5, 3, 0, 5, 0], [0, 0, 0, 0, 0], "pass"),
        ([53, 47, 6, 50, 3], [30, 27, 1, 0, 0], "pass"),
        ([53, 40, 13, 50, 3], [30, 27, 1, 0, 0], "abstain"),
        ([20, 12, 3, 18, 0], [30, 27, 1, 0, 0], "abstain"),
        ([20, 12, 3, 18, 0], [5, 1, 0, 0, 0], "fail"),
        ([0, 0, 0, 0, 0], [30, 5, 20, 0, 0], "fail"),
    ],
)
def test_a_classifier_must_name_no_worse_than_the_release(old, new, verdict):
    assert naming_gate.judge(["old", "new"], np.array([old, new]), 0.1).verdict == verdict


@pytest.mark.parametrize("row", [[5, 4, 2, 0, 0], [5, 5, 0, -1, 0], [201, 0, 0, 0, 0]])
def test_counts_that_no_site_could_have_are_told(row):
    assert naming_gate.are_possible(np.array([[200, 150, 50, 0, 3]]), sites=1)
    assert not naming_gate.are_possible(np.array([row]), sites=1)


def test_the_largest_sums_of_a_thousand_sites_add_exactly_in_words():
    numbers = np.random.default_rng(0).integers(-(2**36), 2**36, (1000, 20))
    numbers[:, :4] = 2**36, -(2**36), 2**20 - 1, -(2**20)
    layout = IntegerVector(20)
    total = np.sum([layout.encode(class_sums.to_bytes(own)) for own in numbers], 0, np.uint32)
    assert layout.decode(total, 1000) == class_sums.to_bytes(numbers.sum(axis=0))
