"""Learning as the station sees it. Safe from any thread, and its failures never stop the line."""

import logging
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from agent.error_boundary import ErrorBoundary
from agent.learning.config import LearningConfig
from agent.learning.federated import FederatedLearner
from agent.learning.gains import Gains
from agent.learning.job_runner import JobRunner
from agent.learning.model_slots import ModelEntry, ModelSlots
from agent.learning.port import StationPort
from agent.learning.standalone import StandaloneLearner
from federation.errors import FederationError
from models.classifier import Sums
from models.folder import STARTER, Manifest, ModelFolder
from service.job import JobCancelled

log = logging.getLogger(__name__)

ALARM_SECONDS = 2.0
PROOF_POLL_SECONDS, PROOF_RETRY_SECONDS = 0.5, 60.0
STOP_SECONDS = 4.0
_WITHDRAWN = "The fleet has withdrawn the model on this line. See the Model page, and unpin it."


class Learning:
    """A station's models and training. Actions that fail raise FederationError or ModelError."""

    def __init__(
        self,
        config: LearningConfig,
        name: str,
        state_dir: Path,
        station: StationPort,
        first_model: Path | None = None,
    ) -> None:
        folder = state_dir / "learning"
        self._config = config
        self._station = station
        self._slots = ModelSlots(
            folder, first_model or STARTER, station, config.approval == "always"
        )
        self._runner = JobRunner(config, name, folder, station, self._slots)
        self.gains = Gains(self._runner, first_model or STARTER)
        self._mode: FederatedLearner | StandaloneLearner | None = None
        if config.enabled:
            self._mode = (
                FederatedLearner(name, self._runner)
                if config.broker
                else StandaloneLearner(self._runner)
            )
        self._proving = ErrorBoundary("Proving the live model")
        self._stop = threading.Event()
        self._threads: list[threading.Thread] = []

    def live_model(self) -> ModelFolder:
        return self._slots.live

    @property
    def is_pinned(self) -> bool:
        """Whether nothing may change on the line unless a person asks for it."""
        return self._slots.state.pinned

    def is_waiting(self, model_id: str) -> bool:
        """Whether this model waits for a person, with or without names that came later."""
        waiting = self._slots.state.waiting
        return waiting is not None and waiting.is_among([model_id])

    def contributed_sums(self, model: Manifest) -> Sums:
        """This station's share of a model's sums, which its own examples replace on the line."""
        return self._mode.contributed(model) if self._mode else Sums.of()

    def start(self) -> None:
        loops = {"learning-alarms": self._keep_alarms, "model-proofs": self._make_up_proofs}
        if self._mode:
            loops["learning"] = self._mode.run
        for name, loop in loops.items():
            thread = threading.Thread(target=loop, args=(self._stop,), name=name, daemon=True)
            self._threads.append(thread)
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        self.gains.close()
        for thread in self._threads:
            thread.join(STOP_SECONDS)

    def _make_up_proofs(self, stop: threading.Event) -> None:
        while not stop.wait(PROOF_RETRY_SECONDS if self._proving.problem else PROOF_POLL_SECONDS):
            with self._proving, suppress(JobCancelled):
                self._slots.make_up_proof(stop.is_set)

    def _keep_alarms(self, stop: threading.Event) -> None:
        shown: dict[str, str | None] = {}
        while not stop.is_set():
            withdrawn = _WITHDRAWN if self._slots.runs_withdrawn else None
            alarms = {"older_model": self._slots.alarm or None, "withdrawn_model": withdrawn}
            alarms |= self._mode.alarms() if self._mode else {}
            alarms["learning"] = alarms.get("learning") or self._proving.problem
            for name, text in alarms.items():
                try:
                    if text and text != shown.get(name):
                        self._station.raise_alarm(name, text)
                    elif not text and shown.get(name, "not yet known"):
                        self._station.clear_alarm(name)
                    shown[name] = text
                except Exception:
                    log.exception("The alarm %s could not be changed", name)
            stop.wait(ALARM_SECONDS)

    def status(self) -> dict[str, Any]:
        """What the Model page shows, for JSON. `rounds` and `events` have the newest first."""
        slots, runner = self._slots, self._runner
        state, progress = slots.state, runner.progress
        _, training, held_out = runner.label_counts()
        entries = {"live": slots.live_entry, "previous": state.previous, "waiting": state.waiting}
        return {
            **{role: entry and _shown(entry) for role, entry in entries.items()},
            **state.model_dump(mode="json", include={"pinned", "events"}),
            "note": slots.note,
            "withdrawn": slots.runs_withdrawn,
            "classes": list(slots.live.manifest.classes),
            "thresholds": slots.live.manifest.thresholds,
            "architecture": slots.live.manifest.architecture,
            "cannot_train": runner.cannot_train,
            "approval": self._config.approval,
            "training_boards": training,
            "hold_out_boards": held_out,
            "activity": runner.activity,
            "progress": progress and asdict(progress),
            **(
                self._mode.report()
                if self._mode
                else {"mode": "off", "rounds": [], "problem": None}
            ),
        }

    def approve(self, model_id: str, by: str) -> None:
        """Put the waiting model on the line, pinned or not."""
        self._slots.approve(model_id, by)

    def reject(self, model_id: str, by: str) -> None:
        self._slots.reject(model_id, by)

    def pin(self, pinned: bool, by: str, seen: tuple[str, str | None] | None = None) -> None:
        """Pin or unpin. While pinned, new models wait, but the station still trains and scores."""
        self._slots.pin(pinned, by, seen)

    def roll_back(self, by: str, to: str | None = None) -> None:
        """Swap the live model with the previous one. Pin it too, to keep later ones out."""
        self._slots.roll_back(by, to)

    def restore(self, model: ModelFolder, by: str) -> None:
        """Put any earlier model on the line, pinned."""
        self._slots.restore(model, by)

    def request_round(self) -> None:
        """Start a round, on a station that learns alone."""
        self._enabled().request_round()

    def add_class(self, name: str) -> None:
        """Append a class, on a station that learns alone."""
        self._enabled().add_class(name)

    def _enabled(self) -> FederatedLearner | StandaloneLearner:
        if self._mode is None:
            raise FederationError("learning is turned off in this station's config")
        return self._mode


def _shown(entry: ModelEntry) -> dict[str, Any]:
    """An entry for the page. A model goes by its newest release, as on the fleet page."""
    source = f"release {entry.release}" if entry.release else entry.source
    return {
        "source": source,
        **entry.model_dump(include={"id", "finding", "needs_approval", "time"}),
    }
