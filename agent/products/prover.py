"""Proves each change to a product on its challenge set, and puts it on the line or holds it.

A proof is due while a view has a `Baseline`, unless the audit trail shows that these very settings
are held.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from agent.config import AgentConfig
from agent.live_model import LiveModel, sums_hash
from agent.products.background_work import BackgroundWork
from agent.products.proof import Proof, ViewChange, ViewInspector, prove, prove_second_look
from agent.products.recipes import StoredRecipe
from agent.products.registry import ProductRegistry
from agent.products.teacher import Teacher
from agent.products.versions import good_boards_of
from agent.store import Store
from agent.store.changes import THE_STATION, Change, Kind
from agent.store.classifiers import StoredClassifier
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from agent.store.references import TaughtBoard
from boards.errors import DataError
from models.folder import ModelFolder

ProofInputs = dict[str, Any]
"""What a proof is about: the version of each view that waits (0 if it is to go), and the model."""


@dataclass(frozen=True)
class ProofStatus:
    """Where the changes to a product stand. `last` is the newest entry in the audit trail."""

    state: Literal["live", "waiting", "proving", "held", "failed"]
    last: Change | None
    progress: float = 0.0
    problem: str = ""
    is_losing: bool = False
    """Whether `last` shows that the live model, which was not proved first, loses known faults."""


class Prover(BackgroundWork[Proof]):
    """Proves one product at a time. All of its views go live together, or wait together."""

    def __init__(
        self,
        config: AgentConfig,
        store: Store,
        products: ProductRegistry,
        model: LiveModel,
        teacher: Teacher,
    ) -> None:
        super().__init__("Proving", config.learning.niceness, config.learning.threads)
        self._config = config
        self._store = store
        self._products = products
        self._model = model
        self._teacher = teacher
        self._alarm: str | None = None
        self._obvious: dict[str, tuple[object, set[int]]] = {}
        """By view, its last `Proof.obvious`, and the settings and model that this holds for."""

    def problem(self) -> str | None:
        """An alarm's text, while a proof needs a person or cannot be run."""
        return self._errors.problem or self._alarm

    def status(self, name: str) -> ProofStatus:
        """Say where the changes to a product stand."""
        subject, last = self._subject(name), self._store.changes.latest("proof", name)
        if not subject["versions"]:
            live = {"outcome": "lost", "detector": self._model.folder.manifest.detector_id}
            return ProofStatus("live", last, is_losing=self._stands(last, live))
        if (progress := self._progress_of(name)) is not None:
            return ProofStatus("proving", last, progress)
        if self._stands(last, subject | {"outcome": "held"}):
            return ProofStatus("held", last)
        problem = self._failures.problem_with(name, subject)
        return ProofStatus("failed" if problem else "waiting", last, problem=problem)

    def approve(self, name: str, proof_id: int, author: str) -> None:
        """Put a held change on the line, or accept what the live model has lost.

        Raises `DataError` unless that very proof waits for a person.
        """
        with self._products.editing:
            status = self.status(name)
            is_open = status.state == "held" or status.is_losing
            if not (is_open and status.last and status.last.id == proof_id):
                raise DataError(f"that is not the change to {name} that waits; look at it again")
            self._products.go_live(name, status.last.after | {"outcome": "approved"}, author)

    def discard(self, name: str, author: str) -> None:
        """Go back to the settings and good boards that are on the line."""
        store, products = self._store, self._products
        with products.editing:
            if not (waiting := products.unproved(name)):
                raise DataError(f"no change to {name} waits")
            proved = [(view, products.baselines[view.name]) for view in waiting]
            added = [view.name for view, baseline in proved if baseline.is_added]
            views = [
                replace(baseline.restored(view), notice="")
                for view, baseline in proved
                if not baseline.is_added
            ] + products.leaving(name)
            good_boards = {
                view.name: good_boards_of(version, store, author) if version else []
                for view in views
                for version in [store.references.get(view.name, view.reference)]
            }
            products.apply(ProductEdit(views, added, good_boards), author)
        self._teacher.wake()

    def prove_model(
        self, model: ModelFolder, is_cancelled: Callable[[], bool], replaced: ModelFolder | None
    ) -> list[str]:
        """Prove a model on every product, and return those on which it needs a person.

        A model that is live already is compared with the one that it `replaced`. Raises
        `JobCancelled`, or `ServiceError` if the child process fails.
        """
        losing, models = [], (replaced or self._model.folder, model)
        for name in [one.name for one in self._products.all() if not one.view_of]:
            with self._products.keeping_files(), suppress(DataError):  # it has just been removed
                views = [view for view in self._products.live_views(name) if not view.is_untaught]
                if not self._store.challenge_sets.has_faults(view.name for view in views):
                    continue
                changes = [self._change(view, view, models) for view in views]
                proof = self._in_child("", partial(prove, changes), is_cancelled)
                record = proof.record({"model": model.manifest.id})
                if replaced:
                    record |= {"detector": model.manifest.detector_id}
                    record |= {"outcome": "lost"} if proof.needs_person else {}
                # The proof of a live model says what the product catches now, as a change's does.
                kind: Kind = "proof" if replaced else "model_proof"
                self._store.changes.add(THE_STATION, kind, None, record, name)
                losing += [name] * proof.needs_person
        return losing

    def prove_classifier(self, classifier: StoredClassifier | None, name: str) -> list[str]:
        """Prove one of the station's classifiers, or with None the model's, in place of the live.

        Returns the products on which it needs a person. As each label makes a new classifier, only
        those proofs are recorded, under its `name`. Raises what `prove_model` does.
        """
        model, losing = self._model.folder.manifest, set()
        if not (self._model.classifier or model.examples):  # there is no second look to lose
            return []
        for saved in self._products.all():
            with self._products.keeping_files(), suppress(DataError):  # it has just been removed
                view = self._products.live(saved.name)
                if (proof := self._prove_second_look(view, classifier)).needs_person:
                    record = proof.record({"model": model.id, "classifier": name})
                    self._store.changes.add(THE_STATION, "model_proof", None, record, view.owner)
                    losing.add(view.owner)
        return sorted(losing)

    def _prove_second_look(self, view: Product, classifier: StoredClassifier | None) -> Proof:
        inputs = view.version, self._model.folder.manifest
        known_for, obvious = self._obvious.get(view.name, (None, set()))
        obvious = obvious if known_for == inputs else set()
        boards = [one for one in self._store.challenge_sets.of(view.name) if len(one.faults)]
        if not view.reference or all(board.revision in obvious for board in boards):
            return Proof()
        before = self._inspector(view, None)
        change = ViewChange(before, replace(before, classifier=classifier), boards, {})
        proof = self._in_child("", partial(prove_second_look, change, obvious), lambda: False)
        self._obvious[view.name] = inputs, proof.obvious
        return proof

    def _step(self) -> None:
        owners = {one.settings.owner for one in self._products.baselines.values()}
        alarms = [self._attend_to(name) for name in sorted({*owners, self._products.active})]
        self._alarm = next(filter(None, alarms), None)

    def _attend_to(self, name: str) -> str | None:
        """Prove the product if that is due, and return its alarm."""
        status = self.status(name)
        is_due = status.state in ("waiting", "failed") and self._is_ready(name)
        if is_due and self._failures.may_try(name, self._subject(name)):
            self._prove(name)
            status = self.status(name)
        if status.state == "failed":
            return f"A change to {name} is not live, as it could not be proved: {status.problem}"
        if status.state == "held":
            return f"A change to {name} is held, and is not live. Decide on it on Products."
        if status.is_losing:
            return f"The live model lets a known fault of {name} escape. Look at it on Products."
        return None

    def _is_ready(self, name: str) -> bool:
        """New good boards or a new outline show their effect only once they are taught."""
        return not any(
            view.is_untaught or self._teacher.status(view.name).state in ("waiting", "teaching")
            for _, view in self._to_prove(name)
            if view
        )

    def _to_prove(self, name: str) -> list[tuple[Product, Product | None]]:
        """The proved and the saved settings of each waiting view that has something to lose."""
        return [
            (one.settings, self._products.find(view))
            for view, one in self._products.baselines.items()
            if one.settings.owner == name and not (one.is_added or one.settings.is_untaught)
        ]

    def _prove(self, name: str) -> None:
        products = self._products
        with products.keeping_files():
            with products.editing:
                subject, pairs = self._subject(name), self._to_prove(name)
                views = products.unproved(name)

            def is_outdated() -> bool:
                return self._subject(name) != subject

            with self._attempt(name, subject):
                changes = [self._change(old, new, None) for old, new in pairs]
                proof = self._in_child(name, partial(prove, changes), is_outdated)
                products.preload_views(views)  # slow, so it is done before taking the lock
                with products.editing:
                    if not is_outdated():
                        self._conclude(name, proof, subject)

    def _conclude(self, name: str, proof: Proof, subject: ProofInputs) -> None:
        if proof.needs_person:
            self._store.changes.add(THE_STATION, "proof", None, proof.record(subject), name)
        else:
            self._products.go_live(name, proof.record(subject))

    def _subject(self, name: str) -> ProofInputs:
        versions = {view.name: view.version for view in self._products.unproved(name)}
        versions |= {view.name: 0 for view in self._products.leaving(name)}
        return {"versions": versions, "model": self._model.folder.manifest.id}

    def _stands(self, entry: Change | None, wanted: ProofInputs) -> bool:
        """Whether a proof has these fields. It lapses if a board that it names is labelled anew."""
        if entry is None or not wanted.items() <= (record := entry.after).items():
            return False
        named = (*record["escapes"], *record.get("unjudged", ()))
        boards = ((self._store.boards.get(one["board"]), one) for one in named)
        return all(board and board.revision == one["revision"] for board, one in boards)

    def _change(
        self, old: Product, new: Product | None, models: tuple[ModelFolder, ModelFolder] | None
    ) -> ViewChange:
        """A view before and after a change to its settings, or else from one model to another."""
        store, (old_model, new_model) = self._store, models or (None, None)
        before = self._inspector(old, old_model)
        if new is None:
            return ViewChange(before, None, store.challenge_sets.of(old.name), {})
        after = self._inspector(new, new_model)
        known = {one.sha256 for one in self._taught_from(old)}
        added = [
            one
            for one in self._taught_from(new)
            if (old.critical or new.critical) and one.sha256 not in known
        ]
        files = {one: store.good_boards.file_of(one.sha256) for one in added}
        return ViewChange(before, after, store.challenge_sets.of(new.name), files)

    def _inspector(self, view: Product, model: ModelFolder | None) -> ViewInspector:
        """With no `model`, the view as the line would inspect it this moment."""
        live, classifier = self._model.folder, self._model.stored_classifier
        # The station's own classifier lapses when a model with other sums goes live.
        classifier = None if model and sums_hash(model) != sums_hash(live) else classifier
        engine = self._config.inspection.runtime, self._config.learning.threads
        stored = StoredRecipe.of(view, self._store)
        return ViewInspector(stored, model or live, classifier, *engine, bool(model))

    def _taught_from(self, view: Product) -> list[TaughtBoard]:
        version = self._store.references.get(view.name, view.reference)
        return [one for one in version.boards if not one.problem] if version else []
