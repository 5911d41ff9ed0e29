"""The privacy that a number of noised updates cost, by dp-accounting's Rényi accountant."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache


def epsilon_spent(noise_multipliers: Iterable[float], delta: float) -> float:
    """The epsilon of one update at each noise multiplier, with every board in each."""
    return _epsilon(tuple(Counter(noise_multipliers).items()), delta)


@lru_cache(maxsize=64)
def _epsilon(updates: tuple[tuple[float, int], ...], delta: float) -> float:
    import dp_accounting  # slow to import, and few sites need it

    accountant = dp_accounting.rdp.RdpAccountant()
    for multiplier, count in updates:
        accountant.compose(dp_accounting.GaussianDpEvent(multiplier), count)
    return float(accountant.get_epsilon(delta)) if updates else 0.0


@lru_cache(maxsize=8)
def noise_multiplier_for(epsilon: float, delta: float, rounds: int) -> float:
    """The least noise at which so many updates stay within the budget."""
    import dp_accounting

    def event(multiplier: float) -> dp_accounting.DpEvent:
        return dp_accounting.SelfComposedDpEvent(dp_accounting.GaussianDpEvent(multiplier), rounds)

    search = dp_accounting.ExplicitBracketInterval(1e-3, 1e6)
    return float(
        dp_accounting.calibrate_dp_mechanism(
            dp_accounting.rdp.RdpAccountant, event, epsilon, delta, search
        )
    )
