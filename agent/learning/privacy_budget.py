"""What differential privacy this station has spent, kept on disk."""

import threading
from pathlib import Path
from typing import Any

from agent.learning.config import PrivacyConfig
from federation.privacy.accounting import epsilon_spent, noise_multiplier_for
from federation.privacy.gaussian import GaussianMechanism
from fileio.state_file import StateFile, VersionedState

FILE = "privacy-budget.json"


class _State(VersionedState):
    noise_multipliers: tuple[float, ...] = ()
    """One for each update that was made, so that a changed setting still counts them right."""


class PrivacyBudget:
    """Counts a site's noised updates against the epsilon that its `config` must have."""

    def __init__(self, config: PrivacyConfig, folder: Path) -> None:
        assert config.epsilon
        self._limit, self._delta = config.epsilon, config.delta
        self._lock = threading.Lock()
        self._state_file = StateFile(folder / FILE, _State())
        self._damaged = (folder / FILE).with_suffix(".damaged")
        multiplier = noise_multiplier_for(config.epsilon, config.delta, config.rounds)
        self.mechanism = GaussianMechanism(config.clip_norm, multiplier)

    def reason_to_stop(self) -> str | None:
        """Why no further update may be made, or None if one may."""
        if self._damaged.exists():
            return "its privacy budget's record is damaged or lost, so what is left is not known"
        one_more = *self._state_file.value.noise_multipliers, self.mechanism.noise_multiplier
        if epsilon_spent(one_more, self._delta) > self._limit:
            return "its privacy budget is used up"
        return None

    def spend(self) -> None:
        """Count one update. Call it before the update leaves, as one that is lost counts too."""
        with self._lock:
            spent = *self._state_file.value.noise_multipliers, self.mechanism.noise_multiplier
            self._state_file.change(noise_multipliers=spent)

    def report(self) -> dict[str, Any]:
        spent = self._state_file.value.noise_multipliers
        return {
            "epsilon": self._limit,
            "delta": self._delta,
            "epsilon_spent": round(epsilon_spent(spent, self._delta), 3),
            "updates": len(spent),
            "stopped": self.reason_to_stop(),
        }
