import numpy as np
import pytest

from federation.engine import Aggregation, GlobalModel
from federation.gate import Finding, RefusalStreak
from federation.lifecycle import combine, conclude, next_step
from federation.strategies import FedAvg
from federation.update import LocalPlan, Update


@pytest.mark.parametrize(
    ("approval", "outcomes"),
    [
        ("never", ["released", "released", "refused"]),
        ("when_unsure", ["released", "awaiting_approval", "refused"]),
        ("always", ["awaiting_approval", "awaiting_approval", "refused"]),
    ],
)
def test_no_setting_lets_a_failed_candidate_through(approval, outcomes):
    findings = [Finding(verdict, "") for verdict in ("pass", "abstain", "fail")]
    assert [conclude(each, approval, RefusalStreak()).outcome for each in findings] == outcomes


@pytest.mark.parametrize(
    ("gains", "returns"),
    [
        ([-0.1] * 2, False),
        ([-0.1, -0.2, -0.1], True),
        ([-0.3, -0.3, -0.2, -0.2], False),
        ([-0.1, -0.1, 0.1, -0.1, -0.1], False),
    ],
)
def test_three_refusals_without_improvement_return_to_the_release(gains, returns):
    streak = RefusalStreak()
    for gain in gains:
        conclusion = conclude(Finding("fail" if gain < 0 else "pass", "", gain), "never", streak)
        streak = conclusion.streak
    assert conclusion.returns_to_release == returns


def combined(**deltas):
    start = GlobalModel({"w": np.ones(2, np.float32)})
    updates = [
        Update(site, 5, 1, {"w": np.full(2, delta, np.float32)}) for site, delta in deltas.items()
    ]
    return combine(Aggregation(FedAvg(), start, LocalPlan(steps=1)), updates)


def test_a_federation_of_one_ends_where_its_site_did():
    model, refusals = combined(only=0.5)
    assert (model.weights["w"].tolist(), refusals) == ([1.5, 1.5], [])


def test_a_refused_update_is_named_and_the_others_count():
    model, [refusal] = combined(sound=0.5, broken=np.nan)
    assert model.weights["w"].tolist() == [1.5, 1.5] and "broken" in refusal
    assert combined(broken=np.nan)[0] is None


def test_between_rounds_the_most_urgent_thing_goes_first():
    order = {
        "offered": "judge_offer",
        "other_model_waits": "wait",
        "network_due": "change_network",
        "classes_requested": "append_classes",
        "round_due": "train",
    }
    due = dict.fromkeys(order, True)
    for name, step in order.items():
        assert next_step(**due) == step
        due[name] = False
    assert next_step(**due) == "wait"
