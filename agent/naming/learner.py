"""Keeps the classifier on the line up to date with the labels, in a child process.

A pass is due when the labels, the names, the products or the model differ from those of the last
pass, and at each start. The classifier gives the second look for known faults too, so a new one is
proved on the challenge sets before it goes on the line.
"""

import logging
import threading
import time
from dataclasses import asdict
from functools import partial
from typing import Any, Protocol

from agent.config import AgentConfig
from agent.live_model import LiveModel, sums_hash
from agent.naming.gate import LEAST_EXAMPLES
from agent.naming.job import Learnt, NamingJob, run_job, seen_with
from agent.products.background_work import RETRY_SECONDS, BackgroundWork
from agent.products.prover import Prover
from agent.products.registry import ProductRegistry
from agent.store import Store
from agent.store.changes import THE_STATION
from agent.store.classifiers import OwnClassifier
from agent.store.examples import FOLDER
from boards.errors import DataError
from fileio.state_file import StateFile, VersionedState
from models.backbone.weights import find_backbone
from models.classifier import Sums
from models.errors import ModelError
from models.folder import Manifest

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.3
"""A pass waits for this long a pause in the changes, so that a batch of labels makes one."""
_MOST_DELAY_SECONDS = 2.0
_SUBJECT = "the classifier"


class Models(Protocol):
    """What the classifier needs to know of the station's models. `Learning` implements it."""

    @property
    def is_pinned(self) -> bool: ...

    def contributed_sums(self, model: Manifest) -> Sums: ...


class _State(VersionedState):
    live: str = ""
    """The id of the classifier on the line. It is empty while the model's own names the calls."""
    live_for: str = ""
    """The `sums_hash` of the models that it goes with."""
    newest: Learnt = Learnt()
    newest_for: str = ""

    @property
    def wanted(self) -> str:
        """What `live` would be if nothing held it."""
        return self.newest.classifier if self.newest.changes_names else ""


class ClassifierLearner(BackgroundWork[Learnt]):
    """Learns names from the station's labels.

    The result waits under change control or a pin, or if it would let a known fault escape.
    """

    _models: Models

    def __init__(
        self,
        config: AgentConfig,
        store: Store,
        products: ProductRegistry,
        model: LiveModel,
        prover: Prover,
    ) -> None:
        super().__init__("Naming", config.learning.niceness)
        self._config = config
        self._store = store
        self._products = products
        self._model = model
        self._prover = prover
        self._proved: tuple[object, list[str]] = None, []
        """What the last proof was about, and the products that would lose a fault by it."""
        self._state_file = StateFile(config.state_dir / FOLDER / "state.json", _State())
        self._switching = threading.Lock()
        self._learnt_from: object = None
        self._revision: int | None = None
        """The labels up to this one belong to the backlog, and later ones come first."""
        self._backlog_at = 0.0
        state = self._state_file.value
        try:
            model.switch_classifier(self._opened(state.live), state.live_for)
        except ModelError as error:
            log.error("%s", error)

    def start_for(self, models: Models) -> None:
        """Start the learning thread. With learning turned off, the live classifier just stays."""
        self._models = models
        if self._config.learning.enabled:
            self.start()

    @property
    def newest(self) -> str:
        """The id of the classifier that the labels give, whether it is on the line or waits."""
        return self._state_file.value.newest.classifier

    def status(self) -> dict[str, Any]:
        """The learner's state, for the pages. `names` are those of the newest classifier."""
        is_on, failure = self._config.learning.enabled, self._failures.problem(_SUBJECT)
        problem = f"Names cannot be learnt: {failure}" if failure else self._errors.problem or ""
        is_behind = self._learnt_from != self._inputs()
        with self._switching:
            state, live = self._state_file.value, self._model.classifier
            differs, names, losing = self._differs(), self._names_on_the_line(), self._losing()
        # With learning turned off nothing is proved, and a person may still approve.
        is_held = bool(losing) or (self._is_frozen() and (losing is not None or not is_on))
        return {
            **{key: value for key, value in asdict(state.newest).items() if key != "changes_names"},
            "live": live.stored.id if live else "",
            "on_the_line": names,
            "waits": differs and is_held,
            "losing": losing or [],
            "learning": is_on and not problem and (is_behind or (differs and not is_held)),
            "least_examples": LEAST_EXAMPLES,
            "problem": problem if is_on else "Learning is turned off in the config.",
        }

    def is_losing(self, classifier_id: str, product: str) -> bool:
        """Whether this classifier waits because it would let a known fault of a product escape."""
        return classifier_id == self.newest and product in (self._losing() or ())

    def approve(self, classifier_id: str, by: str) -> None:
        """Put the waiting classifier on the line, pinned or not. Raises `DataError`."""
        with self._switching:
            if not self._differs() or classifier_id != self.newest:
                raise DataError("that classifier is not the one that waits; look at it again")
            try:
                self._switch(by)
            except ModelError as error:
                raise DataError(str(error)) from None

    def _step(self) -> None:
        if self._revision is None:
            self._revision = self._store.labels.revision()
        if not self._failures.may_try(_SUBJECT, inputs := self._inputs()):
            return
        with self._attempt(_SUBJECT, inputs):
            if inputs != self._learnt_from:
                inputs, reached = self._after_a_pause()
                self._pass(self._revision)
                self._learnt_from, self._revision, self._backlog_at = inputs, reached, 0.0
            elif (pending := self._pending()) and time.monotonic() >= self._backlog_at:
                self._pass(None)
                if self._pending() == pending:
                    self._backlog_at = time.monotonic() + RETRY_SECONDS
            self._follow_labels()

    def _pending(self) -> int:
        return self._state_file.value.newest.pending

    def _inputs(self) -> object:
        products = [(one.name, seen_with(one)) for one in self._products.all()]
        labels = self._store.labels.revision(), self._store.names.successors
        return labels, products, self._model.folder.manifest.id

    def _after_a_pause(self) -> tuple[object, int]:
        """The inputs once they hold still, and the label revision that they include."""
        deadline = time.monotonic() + _MOST_DELAY_SECONDS
        while True:
            revision, inputs = self._store.labels.revision(), self._inputs()
            is_over = self._stop.wait(_PAUSE_SECONDS) or time.monotonic() > deadline
            if is_over or inputs == self._inputs():
                return inputs, revision

    def _pass(self, after_revision: int | None) -> None:
        """A pass over the backlog gives way to any change, so that no new label waits for it."""

        def gives_way() -> bool:
            return after_revision is None and self._inputs() != self._learnt_from

        model, learnt = self._model.folder, Learnt()
        if model.manifest.examples or self._store.names.in_labels() or self.newest:
            folder = self._config.inspection.backbone
            weights = None if model.manifest.examples else find_backbone(folder, "naming")
            contributed = self._models.contributed_sums(model.manifest)
            job = NamingJob(self._config.state_dir, model, contributed, weights, after_revision)
            learnt = self._in_child(_SUBJECT, partial(run_job, job), gives_way)
        with self._switching:
            state = self._state_file.value
            if (learnt, sums_hash(model)) != (state.newest, state.newest_for):
                self._state_file.change(newest=learnt, newest_for=sums_hash(model))
            self._store.classifiers.keep_newest([state.live, learnt.classifier])

    def _is_frozen(self) -> bool:
        return self._config.learning.approval == "always" or self._models.is_pinned

    def _differs(self) -> bool:
        """Whether the labels give another classifier for the live model than the line has."""
        state, live = self._state_file.value, self._model.classifier
        is_current = state.newest_for == sums_hash(self._model.folder)
        return is_current and state.wanted != (live.stored.id if live else "")

    def _follow_labels(self) -> None:
        state = self._state_file.value
        # The one that was approved needs no new approval when it fits a new model too.
        is_approved = state.wanted == state.live != ""
        if self._differs() and not is_approved and self._losing() is None:
            subject = self._proof_subject()
            stored = self._store.classifiers.get(state.wanted) if state.wanted else None
            self._proved = subject, self._prover.prove_classifier(stored, self.newest)
        with self._switching:
            if self._differs() and (
                is_approved or (self._losing() == [] and not self._is_frozen())
            ):
                self._switch(THE_STATION)

    def _proof_subject(self) -> object:
        state = self._state_file.value
        return state.wanted, state.live, self._learnt_from

    def _losing(self) -> list[str] | None:
        """The products on which the newest classifier loses a fault. None until it is proved."""
        subject, losing = self._proved
        return losing if subject == self._proof_subject() else None

    def _switch(self, by: str) -> None:
        """The audit trail gets each approval, and each change in the names that are in use."""
        state, before = self._state_file.value, self._names_on_the_line()
        classifier = self._opened(state.wanted)
        self._prepare(classifier)
        self._state_file.change(live=state.wanted, live_for=state.newest_for)
        self._model.switch_classifier(classifier, state.newest_for)
        if (after := self._names_on_the_line()) != before or by != THE_STATION:
            self._store.changes.add(by, "classifier", before, after, state.wanted)

    def _opened(self, classifier_id: str) -> OwnClassifier | None:
        archive = self._store.classifiers
        return archive.get(classifier_id).open(self._model.threads) if classifier_id else None

    def _prepare(self, classifier: OwnClassifier | None) -> None:
        """Fit its signatures to the product on the line, so that no board waits for that."""
        for view in self._products.live_views(self._products.active):
            if view.reference:
                self._products.load_settings(view).recipe.prepare(classifier)

    def _names_on_the_line(self) -> list[str]:
        live = self._model.classifier
        return list(live.head.names if live else self._model.folder.manifest.examples)
