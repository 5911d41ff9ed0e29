"""Learning with no broker: the same training, and the same gate on the station's own hold-out."""

import logging
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any

from agent.learning import jobs
from agent.learning.job_runner import Cancelled, JobRunner, entry_for
from agent.learning.saved import Record, Saved
from boards.class_names import tidy
from federation import gate
from federation.classes import check_new_class
from federation.errors import FederationError
from federation.rounds import Schedule, reason_to_open
from federation.update import LocalPlan
from federation.wire.messages import News, Outcome
from models.folder import WEIGHTS
from models.inspector import RESERVED_LABELS
from service.files import write_atomically

log = logging.getLogger(__name__)

KEEP_ROUNDS = 10
RETRY_SECONDS = 60


class _State(Record):
    learned: int = 0
    lineage: int = 0
    head_of: str = ""
    """What the head file grew from. For any other live model, the head is that model."""
    streak: gate.Streak = gate.Streak()
    news: tuple[News, ...] = ()
    requested: bool = False
    classes_requested: tuple[str, ...] = ()


class Alone:
    def __init__(self, workshop: JobRunner) -> None:
        self._workshop = workshop
        self._lineup = workshop.lineup
        self._saved = Saved(workshop.folder / "alone.json", _State())
        self._saving = threading.Lock()
        self._head = workshop.folder / "head.safetensors"
        self._rules = gate.Rules(workshop.config.hold_out.min_defects)
        self._problem: str | None = None

    def _change(self, **fields: object) -> None:
        with self._saving:
            self._saved.change(**fields)

    def run(self, stop: threading.Event) -> None:
        config = self._workshop.config.alone
        schedule = Schedule(config.new_labels, pause_seconds=config.pause_seconds)
        idle_since = time.monotonic()
        while not stop.wait(0.5):
            try:
                state = self._saved.value
                revision, boards, _ = self._workshop.label_counts()
                if state.classes_requested:
                    self._append_classes(state.classes_requested, stop)
                elif reason_to_open(
                    schedule,
                    ready_sites=min(boards, 1),
                    new_labels=revision - state.learned,
                    idle_seconds=time.monotonic() - idle_since,
                    requested=state.requested,
                ):
                    self._round(stop)
                    idle_since = time.monotonic()
                self._problem = None
            except Cancelled:
                return
            except Exception as error:
                self._problem = f"Learning failed, and will be tried again: {error}"
                log.error("%s", self._problem)
                stop.wait(RETRY_SECONDS)

    def _round(self, stop: threading.Event) -> None:
        workshop, state, live = self._workshop, self._saved.value, self._lineup.live
        config, manifest, resets = workshop.config, live.manifest, self._lineup.state.resets
        number = state.news[0].round + 1 if state.news else 1
        base = f"{manifest.id}-{resets}"
        has_head = state.head_of == base and self._head.exists()
        lesson, revision = workshop.lesson(
            self._head if has_head else live.path / WEIGHTS,
            (manifest.architecture, manifest.classes, manifest.scale),
            LocalPlan(steps=config.alone.steps, learning_rate=config.alone.learning_rate),
            round_number=number,
            lineage=f"alone{state.lineage}-{resets}",
            learned=state.learned,
        )
        # If this round fails, the next starts from the live model: the head may be the cause.
        self._change(head_of="")
        path, source = self._lineup.new_folder(), f"round {number}"
        workshop.train(source, partial(jobs.make_model, lesson, live, path), stop)
        finding = workshop.examine(path, self._rules, stop)
        write_atomically(self._head, (path / WEIGHTS).read_bytes())
        streak, outcome = gate.Streak(), self._decide(path, source, finding, manifest.id)
        if outcome == "refused":
            streak = (state.streak if has_head else streak).after_refusal(finding.gain)
        news = News(round=number, outcome=outcome, update="accepted", reason=finding.reason)
        self._change(
            learned=revision,
            requested=False,
            news=(news, *state.news)[:KEEP_ROUNDS],
            streak=streak,
            head_of="" if streak.exhausted or outcome == "released" else base,
            lineage=state.lineage + streak.exhausted,
        )

    def _decide(self, path: Path, source: str, finding: gate.Finding, live: str) -> Outcome:
        if finding.verdict == "fail":
            self._lineup.refuse(source, finding.reason, finding.reason, supersedes=False)
            return "refused"
        asks = gate.needs_approval(self._workshop.config.approval, finding)
        went_live = self._lineup.offer(entry_for(path, source, finding, asks), instead_of=live)
        return "released" if went_live else "awaiting_approval"

    def _append_classes(self, added: tuple[str, ...], stop: threading.Event) -> None:
        workshop, live, path = self._workshop, self._lineup.live, self._lineup.new_folder()
        classes = tuple(dict.fromkeys(live.manifest.classes + added))
        workshop.run("adding a class", partial(jobs.append_classes, live, classes, path), stop)
        ledger = workshop.examine(path, self._rules, stop).shortfall
        finding = gate.Finding("pass", "the other classes are unchanged", shortfall=ledger)
        entry = entry_for(path, f"adding {', '.join(added)}", finding, needs_approval=False)
        self._lineup.offer(entry, instead_of=live.manifest.id)
        with self._saving:
            self._saved.change(classes_requested=self._saved.value.classes_requested[len(added) :])

    def request_round(self) -> None:
        if not self._workshop.label_counts()[1]:
            raise FederationError("there are no labelled boards to train on yet")
        self._change(requested=True)

    def add_class(self, name: str) -> None:
        with self._saving:
            requested = self._saved.value.classes_requested
            taken = (*self._lineup.live.manifest.classes, *requested)
            check_new_class(tidy(name), taken, RESERVED_LABELS)
            self._saved.change(classes_requested=(*requested, tidy(name)))

    def alarms(self) -> dict[str, str | None]:
        return {"learning": self._problem}

    def report(self) -> dict[str, Any]:
        state = self._saved.value
        return {
            "mode": "alone",
            "new_labels": max(0, self._workshop.label_counts()[0] - state.learned),
            "new_labels_needed": self._workshop.config.alone.new_labels,
            "round_requested": state.requested,
            "classes_requested": list(state.classes_requested),
            "rounds": [news.model_dump() for news in state.news],
        }
