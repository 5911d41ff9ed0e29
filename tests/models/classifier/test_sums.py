"""Sums are exact, and the head that they give names what resembles its examples."""

from dataclasses import replace

import numpy as np
import pytest

from models.classifier import Examples, Sums, discriminant
from models.classifier.classifier import Head
from models.classifier.leave_one_out import names_when_left_out
from models.errors import ModelError
from tests.support.faults import made_up

NAMES = ["hair", "stain", "焊桥", "bent lead"]


@pytest.mark.parametrize("seed", range(5))
def test_sums_add_subtract_and_merge_exactly(seed):
    rng = np.random.default_rng(seed)
    pooled = made_up(rng.choice(NAMES, 30).tolist(), seed)
    site = rng.integers(3, size=len(pooled))
    first, second, third = (Sums.of(pooled[site == number]) for number in range(3))
    assert third + first + second + Sums.of() == Sums.of(pooled)
    assert Sums.of(pooled) - second == Sums.of(pooled[site != 1])
    assert first != second
    merged = Examples(pooled.vectors, tuple(one.replace("hair", "stain") for one in pooled.labels))
    assert Sums.of(pooled).renamed({"hair": "stain"}) == Sums.of(merged)
    assert Sums.from_bytes(first.to_bytes()) == first


def test_a_name_goes_with_its_last_example():
    examples = made_up(["hair", "stain"])
    assert (Sums.of(examples) - Sums.of(examples[[0]])).count_by_name == {"stain": 1}
    assert Sums.from_bytes(Sums.of().to_bytes()).names == ()


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (lambda sums: replace(sums, products=sums.products * 2), "too large for their counts"),
        (lambda sums: replace(sums, totals=sums.totals * 3), "negative variance"),
        (lambda sums: replace(sums, counts=-sums.counts), "no examples"),
        (lambda sums: replace(sums, totals=sums.totals[:, 1:].copy()), "damaged"),
        (lambda sums: replace(sums, names=("hair", "hair")), "damaged"),
    ],
)
def test_sums_that_no_examples_could_have_are_refused(forge, cause):
    with pytest.raises(ModelError, match=cause):
        Sums.from_bytes(forge(Sums.of(made_up(["hair", "stain"] * 3))).to_bytes())


def test_damaged_and_newer_sums_are_refused():
    data = Sums.of(made_up(["hair"])).to_bytes()
    with pytest.raises(ModelError, match="damaged"):
        Sums.from_bytes(data[:-9])
    with pytest.raises(ModelError, match="another version of fedaoi"):
        Sums.from_bytes(data.replace(b'"format_version": 2', b'"format_version": 3'))


def test_a_call_like_no_example_gets_no_name():
    calls = made_up(["stain", "hair", "burn"], seed=1).vectors[:, 0]
    naming = Head.of(Sums.of(made_up(["hair", "stain"] * 5)))(calls)
    assert naming.best() == ["stain", "hair", None]
    assert naming.ranked(0) == ["stain", "hair"]
    assert Head.of(Sums.of(made_up(["hair"])))(calls).best() == [None, "hair", None]


def test_a_call_that_shows_more_than_a_known_fault_gets_no_name():
    head = Head.of(Sums.of(made_up(["hair", "stain"] * 5)))
    hair, burn = made_up(["hair", "burn"], seed=1).vectors[:, 0]
    assert head(np.array([hair, hair + 2 * burn])).best() == ["hair", None]


def test_a_name_that_is_not_in_use_is_not_given():
    sums = Sums.of(made_up(["hair"] * 5 + ["stain"] * 2))
    head = Head(discriminant.to_onnx(sums), sums, ["hair"])
    assert head(made_up(["stain", "hair"], seed=1).vectors[:, 0]).best() == [None, "hair"]


def test_an_example_that_is_left_out_cannot_vouch_for_itself():
    examples = made_up(["hair", "stain"] * 3 + ["burn"])
    assert names_when_left_out(Sums.of(examples), examples) == ["hair", "stain"] * 3 + [None]
