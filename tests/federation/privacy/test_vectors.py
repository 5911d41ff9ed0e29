"""A sum of encoded updates is what the plain engine makes of them, to within the rounding."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from federation.engine import Aggregation, GlobalModel
from federation.errors import FederationError
from federation.privacy import packing
from federation.privacy.count_vector import CountVector
from federation.privacy.update_vector import WEIGHT_RANGE, UpdateVector
from federation.screening import NO_LIMITS
from federation.strategies import STRATEGIES, make_strategy
from federation.tensors import Layout
from federation.update import Update
from federation.wire.secure_messages import SecurePlan
from models.evaluation.counts import Counts
from models.folder import STARTER, ModelFolder
from models.training.network_choice import SIZE_COUNTS
from rig.sites import made_up_counts

WEIGHTS = {
    "conv": np.ones((4, 5), np.float32),
    "rows": np.ones((3, 2), np.float32),
    "bn.running_mean": np.float32([0, 50]),
    "bn.running_var": np.float32([1e-3, 900]),
    "bn.batches": np.array(7),
}
SUMMABLE = [name for name, kind in STRATEGIES.items() if not kind.needs_single_updates]


def layout_for(sites, strategy, weights=WEIGHTS):
    invited = {str(site): "" for site in range(sites)}
    per_step = strategy.effective_steps(2) != 1
    secure = SecurePlan(invited=invited, max_samples=600, per_step=per_step)
    return UpdateVector(weights, strategy.plan(20), secure)


def summed(layout, updates):
    rng = np.random.default_rng(0)
    sent = (packing.to_bytes(layout.encode(update, rng), layout.wide) for update in updates)
    total = np.sum([packing.from_bytes(data, layout.wide) for data in sent], 0, np.uint32)
    return layout.decode(total, len(updates))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from(SUMMABLE),
    st.lists(st.tuples(st.integers(10, 600), st.integers(5, 20)), min_size=3, max_size=8),
    st.integers(0, 1000),
)
def test_each_strategy_gives_the_same_model_from_the_sum(name, sites, seed):
    rng, strategy = np.random.default_rng(seed), make_strategy(name)
    updates = []
    for site, (samples, steps) in enumerate(sites):
        delta = {key: rng.normal(0, 0.05, WEIGHTS[key].shape) for key in ("conv", "rows")}
        delta["bn.running_mean"] = rng.normal(0, 1, 2) * np.sqrt(WEIGHTS["bn.running_var"])
        delta["bn.running_var"] = rng.uniform(-0.9, 3, 2) * WEIGHTS["bn.running_var"]
        updates.append(Update(str(site), samples, steps, delta))

    def model(parts):
        plan = strategy.plan(20)
        aggregation = Aggregation(strategy, GlobalModel(WEIGHTS), plan, NO_LIMITS)
        for update in parts:
            aggregation.add(update)
        return aggregation.finish().global_model.weights

    total = summed(layout_for(len(sites), strategy), updates)
    assert total.samples == sum(samples for samples, _ in sites)
    plain, secure = model(updates), model([total])
    for key in WEIGHTS:
        assert secure[key] == pytest.approx(plain[key], rel=2e-4, abs=1e-6), key


def test_a_site_weighs_no_more_for_boards_beyond_the_cap():
    shapes = Layout.of(WEIGHTS).shapes
    updates = [
        Update("", boards, 20, {name: np.full(shape, value) for name, shape in shapes.items()})
        for boards, value in ((60_000, 0.1), (600, 0), (300, 0))
    ]
    total = summed(layout_for(3, make_strategy()), updates)
    assert total.samples == 1500 and total.delta["conv"] == pytest.approx(0.04, abs=1e-5)


def test_the_largest_honest_updates_do_not_overflow_and_a_garbled_sum_is_noticed():
    layout = layout_for(1000, make_strategy())
    for sign in (1, -1):
        delta = {
            name: np.full(shape, sign * 1e9) for name, shape in Layout.of(WEIGHTS).shapes.items()
        }
        words = layout.encode(Update("a", 10**6, 20, delta), np.random.default_rng(0))
        total = words * np.uint32(1000)
        assert layout.decode(total, 1000).delta["conv"] == pytest.approx(sign * WEIGHT_RANGE)
    with pytest.raises(FederationError, match="garbled"):
        layout.decode(total + np.uint32(12345), 1000)


def test_a_masked_update_is_no_larger_than_float32():
    weights = ModelFolder.open(STARTER).load_weights()
    layout = layout_for(200, make_strategy(), weights)
    assert packing.packed_size(layout.size, layout.wide) < Layout.of(weights).float32_bytes


def test_counts_add_up_by_class():
    sites = [made_up_counts(30), made_up_counts(5, 9, "spur") + made_up_counts(1)]
    layout = CountVector(["pin_hole", "short", "spur"])
    reports = [{"candidate": one.to_json(), "release": Counts().to_json()} for one in sites]
    reports[1]["sizes"] = list(range(SIZE_COUNTS))
    total = sum(layout.encode(json.dumps(report).encode()) for report in reports)
    pooled = json.loads(layout.decode(total, 2))
    assert pooled.pop("sizes") == list(range(SIZE_COUNTS))
    assert pooled == {"candidate": (sites[0] + sites[1]).to_json(), "release": Counts().to_json()}
