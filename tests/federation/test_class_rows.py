import numpy as np
import pytest

from federation.compression import pack, size_limit, unpack
from federation.engine import Aggregation, GlobalModel
from federation.errors import FederationError
from federation.strategies import make_strategy
from federation.tensors import Layout
from federation.update import Update, UpdateRefused

WEIGHTS = {"rows": np.zeros((3, 2), np.float32), "body": np.full(4, 50, np.float32)}


def update(site, value, mix, samples=10, steps=10):
    delta = {name: np.full_like(tensor, value) for name, tensor in WEIGHTS.items()}
    mix = None if mix is None else np.array(mix)
    data = pack(Update(site, samples, steps, delta, class_mix=mix), Layout.of(WEIGHTS))
    return unpack(data, site, samples, steps, size_limit(Layout.of(WEIGHTS), controls=False))


def opened(name="fedavg", **options):
    strategy = make_strategy(name, **options)
    return Aggregation(strategy, GlobalModel(WEIGHTS), strategy.plan(10), class_rows=["rows"])


def moved(*updates, **options):
    """How far each class's row moved, and how far the rest of the model did."""
    aggregation = opened(**options)
    for each in updates:
        aggregation.add(each)
    weights = aggregation.finish().global_model.weights
    return [*weights["rows"][:, 0], weights["body"][0] - 50]


def test_a_row_follows_the_sites_that_have_its_class_and_an_unseen_class_the_plain_mean():
    sites = update("a", 1, [1, 0, 0]), update("b", 4, [0.5, 0.5, 0], samples=20)
    assert moved(*sites) == pytest.approx([2.5, 4, 3, 3])
    assert moved(*sites, by_class=False) == pytest.approx([3, 3, 3, 3])


@pytest.mark.parametrize("mix", [None, [0, 0, 0]])
def test_a_site_with_no_defects_has_an_even_say(mix):
    assert moved(update("a", 1, [1, 0, 0]), update("b", 5, mix)) == pytest.approx([2, 5, 5, 3])


def test_neither_samples_nor_shares_buy_more_than_the_capped_weight():
    greedy = update("b", 5, [1, 1, 1], samples=10**6)
    assert moved(update("a", 1, [1 / 3] * 3), greedy) == pytest.approx([4, 4, 4, 4])


def test_a_site_refused_beside_the_others_leaves_no_trace_in_its_own_class():
    honest = update("a", 1, [1, 0, 0]), update("b", 1, [0, 1, 0])
    assert moved(*honest, update("c", 30, [0, 0, 1])) == pytest.approx([1, 1, 1, 1])


def test_fednova_levels_the_steps_behind_the_rows_too():
    sites = update("a", 1, [1, 0, 0], steps=2), update("b", 5, [0, 1, 0])
    assert moved(*sites, name="fednova", optimizer="muon") == pytest.approx([3, 3, 3, 3])


@pytest.mark.parametrize("name", ["median", "trimmed_mean"])
def test_the_robust_strategies_give_no_site_a_class_of_its_own(name):
    sites = update("a", 1, [1, 0, 0]), update("b", 2, [0, 1, 0]), update("c", 6, [0, 0, 1])
    assert moved(*sites, name=name) == pytest.approx([2, 2, 2, 2])
    with pytest.raises(FederationError, match="by_class should be False"):
        make_strategy(name, by_class=True)


@pytest.mark.parametrize("mix", [[1, 0], [[1, 0, 0]], [np.nan, 0, 0], [-1, 1, 1], [np.inf, 0, 0]])
def test_an_impossible_mix_is_refused_and_nothing_of_its_update_is_pooled(mix):
    aggregation = opened()
    with pytest.raises(UpdateRefused, match="north: its class mix"):
        aggregation.add(update("north", 5, mix))
    aggregation.add(update("south", 1, [1, 0, 0]))
    weights = aggregation.finish().global_model.weights
    assert weights["rows"] == pytest.approx(1) and weights["body"] == pytest.approx(51)
