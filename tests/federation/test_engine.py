import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from federation.engine import Aggregation, GlobalModel
from federation.errors import FederationError
from federation.local import LocalRound
from federation.screening import Limits
from federation.strategies import make_strategy
from federation.update import Update, UpdateRefused
from models.folder import STARTER, ModelFolder

FEDAVG = make_strategy()
PLAN = FEDAVG.plan(10)
WEIGHTS = {"conv": np.ones((2, 2), np.float32), "bn.running_var": np.ones(2, np.float32)}


def update(site="north", value=0.1, samples=10, **tensors):
    delta = {"conv": np.full((2, 2), value), "bn.running_var": np.zeros(2), **tensors}
    return Update(site, samples, 10, {k: np.float32(v) for k, v in delta.items() if v is not None})


def aggregate(*updates, strategy=FEDAVG, limits=None):
    aggregation = Aggregation(strategy, GlobalModel(WEIGHTS), PLAN, limits)
    for each in updates:
        aggregation.add(each)
    return aggregation.finish()


def test_the_aggregate_is_the_weighted_mean_of_the_sites_weights_batchnorm_included():
    start, rng = ModelFolder.open(STARTER).load_weights(), np.random.default_rng(0)
    floats = [name for name, value in start.items() if value.dtype.kind == "f"]
    samples = {"a": 20, "b": 30, "c": 70}
    results = {
        site: {n: start[n] * np.float32(rng.uniform(0.8, 1.2, start[n].shape)) for n in floats}
        for site in samples
    }
    aggregation = Aggregation(FEDAVG, GlobalModel(start), PLAN)
    for site, weights in results.items():
        aggregation.add(LocalRound(PLAN, start).update(site, weights, samples[site], 10))
    merged = aggregation.finish().global_model.weights
    assert any(name.endswith("running_var") for name in floats)
    for name in floats:
        mean = np.average([r[name] for r in results.values()], 0, list(samples.values()))
        np.testing.assert_allclose(merged[name], mean, rtol=1e-6, atol=1e-9)
    assert all(merged[name] is start[name] for name in start.keys() - floats)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (update(value=np.nan), "tensor conv holds NaN"),
        (update(value=np.inf), "tensor conv holds NaN or infinity"),
        (update(conv=None), "tensor conv is missing"),
        (update(extra=np.zeros(1)), "tensor 'extra' is not part of the model"),
        (update(conv=np.zeros((3, 2))), r"tensor conv has shape \(3, 2\), not \(2, 2\)"),
        (update(value=3), "outsized norm 6, most of all in tensor conv; the limit is 4"),
        (update(value=3e38), "outsized norm"),
        (update(**{"bn.running_var": np.array([0, -2])}), "tensor bn.running_var would be a neg"),
        (update(**{"bn.running_var": np.array([0, 1e4])}), "tensor bn.running_var has an outsized"),
        (update(samples=0), "claims 0 samples"),
        (replace(update(), steps=11), "claims 11 steps"),
        (replace(update(), control={"conv": np.zeros((2, 2))}), "control 'conv' is not part"),
    ],
)
def test_a_bad_update_is_refused_by_site_and_tensor_and_leaves_no_trace(bad, message):
    aggregation = Aggregation(FEDAVG, GlobalModel(WEIGHTS), PLAN)
    with pytest.raises(UpdateRefused, match=f"^north: {message}"):
        aggregation.add(bad)
    aggregation.add(update("south", 0.5))
    assert (aggregation.finish().global_model.weights["conv"] == 1.5).all()


def test_no_update_counts_twice():
    with pytest.raises(UpdateRefused, match="north: repeated"):
        aggregate(update(), update())


def test_a_round_needs_an_update():
    with pytest.raises(FederationError, match="at least one"):
        aggregate()


def test_an_update_that_dwarfs_its_peers_is_taken_out_again():
    result = aggregate(update("loud", -1.9), update("a", 0.1), update("b", 0.3))
    assert result.shares == {"a": 0.5, "b": 0.5}
    assert result.refused["loud"].startswith("loud: outsized norm 3.8, most of all in tensor conv")
    assert result.global_model.weights["conv"] == pytest.approx(np.full((2, 2), 1.2))


def test_under_fednova_a_site_cannot_magnify_its_update_by_claiming_one_step():
    cheat = replace(update("cheat"), steps=1)
    result = aggregate(cheat, update("a"), update("b"), strategy=make_strategy("fednova"))
    assert list(result.refused) == ["cheat"]


@pytest.mark.parametrize(("peers", "share"), [(1, 3 / 4), (4, 3 / 7)])
def test_a_claimed_sample_count_is_capped(peers, share):
    honest = [update(f"site{n}", 0.1) for n in range(peers)]
    result = aggregate(update("boaster", 0.2, samples=10**12), *honest)
    assert result.shares["boaster"] == pytest.approx(share)
    assert result.global_model.weights["conv"][0, 0] == pytest.approx(1.1 + 0.1 * share)


def test_the_absolute_cap_holds_too():
    result = aggregate(update("a", samples=900), update("b", samples=500), limits=Limits(500))
    assert result.shares == {"a": 0.5, "b": 0.5}


@pytest.mark.parametrize("name", ["fedavg", "median"])
def test_memory_does_not_grow_with_the_sites(name, monkeypatch):
    monkeypatch.setattr("federation.pools.SLAB_VALUES", 50_000)
    global_model = GlobalModel({"w": np.ones(200_000, np.float32)})

    def peak(sites):
        tracemalloc.start()
        aggregation = Aggregation(make_strategy(name), global_model, PLAN)
        for site in map(str, range(sites)):
            aggregation.add(Update(site, 1, 1, {"w": global_model.weights["w"] / 10}), pytest.fail)
        aggregation.finish()
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(40) < 1.2 * peak(4)
