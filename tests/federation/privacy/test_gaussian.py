import numpy as np
import pytest
from scipy.stats import norm as normal

from agent.learning.config import PrivacyConfig
from agent.learning.privacy_budget import FILE, PrivacyBudget
from federation.privacy.accounting import noise_multiplier_for
from federation.privacy.gaussian import STATED_SAMPLES, GaussianMechanism
from federation.tensors import Layout
from federation.update import Update

LAYOUT = Layout({"w": (40_000,)}, {"bn.running_var": (2,)})


def released(value, multiplier):
    delta = {"w": np.full(40_000, value), "bn.running_var": np.ones(2)}
    update = Update("a", 7, 5, delta)
    return GaussianMechanism(2, multiplier).apply(update, LAYOUT, np.random.default_rng(0))


@pytest.mark.parametrize(("value", "length"), [(5, 2), (0.001, 0.2), (np.nan, 0), (np.inf, 0)])
def test_an_update_is_clipped_and_all_that_is_not_noised_is_withheld(value, length):
    update = released(value, 0)
    assert np.linalg.norm(update.delta["w"]) == pytest.approx(length, rel=1e-3)
    assert update.samples == STATED_SAMPLES
    assert not update.delta["bn.running_var"].any()


def test_the_noise_has_the_stated_size():
    assert released(0, 1.5).delta["w"].std() == pytest.approx(3, rel=0.02)


@pytest.mark.parametrize("epsilon", [1, 8, 50])
def test_the_noise_meets_the_exact_condition_of_balle_and_wang(epsilon):
    def delta_at(multiplier):
        mu = np.sqrt(20) / multiplier
        low, high = (normal.logcdf(-epsilon / mu + sign * mu / 2) for sign in (-1, 1))
        return np.exp(high) - np.exp(epsilon + low)

    multiplier = noise_multiplier_for(epsilon, 1e-5, 20)
    assert delta_at(multiplier) <= 1e-5 < delta_at(0.85 * multiplier)


def test_the_budget_lasts_its_rounds_across_restarts_and_a_lost_record_is_no_fresh_start(tmp_path):
    def budget(**changes):
        return PrivacyBudget(PrivacyConfig(**{"epsilon": 4, "rounds": 3, **changes}), tmp_path)

    for _ in range(3):
        assert budget().reason_to_stop() is None
        budget().spend()
    assert budget().report()["epsilon_spent"] == pytest.approx(4, abs=0.01)
    assert "used up" in budget().reason_to_stop()
    assert "used up" in budget(rounds=100).reason_to_stop()
    assert budget(epsilon=8).reason_to_stop() is None
    (tmp_path / FILE).write_text("{")
    assert all("damaged" in budget(epsilon=8).reason_to_stop() for _ in range(2))
