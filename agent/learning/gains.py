"""What this station has gained since its first model, on its own hold-out. It stays at the site."""

import threading
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from agent.learning import jobs
from agent.learning.job_runner import JobRunner
from models.evaluation.counts import Counts
from service.job import Worker

FEW_LABELS = 10
_CLEAR_GAIN = 0.05


def by_class(first: Counts, live: Counts, own: Counter[str], classes: tuple[str, ...]) -> list[Any]:
    """A row for each class of the live model or of the hold-out. `own` counts training labels."""
    before, after = first.average_precision(), live.average_precision()
    return [
        {
            "name": name,
            "own_labels": own[name],
            "defects": live.defects.get(name, 0),
            "first": before.get(name),
            "live": after.get(name),
            "from_others": own[name] < FEW_LABELS
            and after.get(name, 0) - before.get(name, 0) >= _CLEAR_GAIN,
        }
        for name in dict.fromkeys([*classes, *live.defects])
    ]


class Gains:
    """Scores the first and the live model when asked, if the model or the labels have changed."""

    def __init__(self, runner: JobRunner, first_model: Path) -> None:
        self._runner, self._first_model = runner, first_model
        self._lock = threading.Lock()
        self._worker = Worker[None, list[Counts]](runner.config.niceness)
        self._asked: tuple[str, int] | None = None
        self._result: dict[str, Any] = {"model": None, "classes": [], "problem": None}

    def report(self) -> dict[str, Any]:
        """The last result, at once. `scoring` says whether a newer one is on its way."""
        with self._lock:
            if (run := self._worker.status()) and not run.running:
                self._worker.cancel()
                self._finish(run.result, run.problem)
            runner = self._runner
            wanted = runner.slots.live.manifest.id, runner.label_counts()[0]
            if not self._worker.status() and wanted != self._asked and not runner.activity:
                self._start(wanted)
            return {**self._result, "scoring": bool(self._worker.status()) or wanted != self._asked}

    def _start(self, wanted: tuple[str, int]) -> None:
        runner, live = self._runner, self._runner.slots.live
        self._asked, self._classes = wanted, live.manifest.classes
        self._own, self._trained = runner.training_labels(), None
        entry = runner.slots.live_entry
        if (number := entry.trained_to_round) is not None:
            seen = runner.training_labels(runner.training_log.seen_by(number, entry.lost_rounds))
            self._trained = Counter({name: seen[name] for name in self._classes})
        if (hold_out := runner.hold_out()).samples:
            call = partial(jobs.score, [self._first_model, live.path], hold_out, 1)
            self._worker.start(None, call)
        else:
            self._finish([Counts(), Counts()])

    def _finish(self, counts: list[Counts] | None, problem: str = "") -> None:
        self._result = {"model": None, "classes": [], "problem": problem or None}
        if counts and self._asked:
            rows = by_class(counts[0], counts[1], self._own, self._classes)
            for row in rows:
                row["trained_on"] = None if self._trained is None else self._trained[row["name"]]
            self._result |= {"model": self._asked[0], "classes": rows}

    def close(self) -> None:
        """Stop any scoring."""
        self._worker.cancel()
