"""Proves a new classifier, on the faulty boards that the first look alone does not catch.

A classifier changes a verdict only through the second look. So the other boards are inspected once,
to find that out, and a new name does not wait for the whole challenge set.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from agent.config import AgentConfig
from agent.live_model import LiveModel
from agent.products.proof import Proof, ViewChange, ViewInspector, prove_second_look
from agent.products.recipes import StoredRecipe
from agent.products.registry import ProductRegistry
from agent.store import Store
from agent.store.changes import THE_STATION, Kind
from agent.store.classifiers import StoredClassifier
from agent.store.products import Product
from boards.errors import DataError
from models.folder import ModelFolder
from models.reference.signatures import LEAST_BOARDS
from service.job import Worker


class ClassifierProver:
    """Each method names the products that would lose a fault, and raises what `Worker.run` does."""

    def __init__(
        self, config: AgentConfig, store: Store, products: ProductRegistry, model: LiveModel
    ) -> None:
        self._store, self._products, self._model = store, products, model
        self._engine = config.inspection.runtime, config.learning.threads
        self._worker = Worker[str, tuple[Proof, dict[int, bool]]](
            config.learning.niceness, config.learning.threads
        )
        self._first_look: dict[int, tuple[object, bool]] = {}
        """For each board, what it was inspected with, and whether that caught all its faults."""

    def prove_release(self, model: ModelFolder, is_cancelled: Callable[[], bool]) -> list[str]:
        """Prove a model that has the live detector and another classifier."""
        return self._prove("model_proof", model.manifest.id, model, None, is_cancelled)

    def prove_own(self, classifier_id: str, is_cancelled: Callable[[], bool]) -> list[str]:
        """Prove one of the station's classifiers, or with no id the live model's own."""
        own = self._store.classifiers.get(classifier_id) if classifier_id else None
        model = self._model.folder
        subject = classifier_id or model.manifest.id
        return self._prove("classifier_proof", subject, model, own, is_cancelled)

    def _prove(
        self,
        kind: Kind,
        subject: str,
        model: ModelFolder,
        own: StoredClassifier | None,
        is_cancelled: Callable[[], bool],
    ) -> list[str]:
        losing = []
        for name in [one.name for one in self._products.all() if not one.view_of]:
            with self._products.keeping_files(), suppress(DataError):  # it has just been removed
                views = filter(self._has_second_look, self._products.live_views(name))
                proof = self._prove_views(list(views), model, own, is_cancelled)
                if proof.faulty:
                    record = proof.record({"model": subject})
                    self._store.changes.add(THE_STATION, kind, None, record, name)
                losing += [name] * proof.needs_person
        return losing

    def _has_second_look(self, view: Product) -> bool:
        version = self._store.references.get(view.name, view.reference)
        has_names = self._model.classifier or self._model.folder.manifest.examples
        return bool(has_names and version and len(version.boards) >= LEAST_BOARDS)

    def _prove_views(
        self,
        views: list[Product],
        model: ModelFolder,
        own: StoredClassifier | None,
        is_cancelled: Callable[[], bool],
    ) -> Proof:
        live, changes, inputs, known = self._model.folder, [], {}, {}
        detector = live.manifest.detector_id, live.manifest.thresholds
        for view in views:
            faulty = [one for one in self._store.challenge_sets.of(view.name) if len(one.faults)]
            for board in faulty:
                inputs[board.id] = board.revision, view.version, detector
                seen_with, suffices = self._first_look.get(board.id, (None, False))
                if seen_with == inputs[board.id]:
                    known[board.id] = suffices
            if boards := [one for one in faulty if not known.get(one.id)]:
                recipe = StoredRecipe.of(view, self._store)
                before = ViewInspector(recipe, live, self._model.stored_classifier, *self._engine)
                after = replace(before, model=model, classifier=own)
                changes.append(ViewChange(before, after, boards, {}))
        if not changes:
            return Proof()
        call = partial(prove_second_look, changes, set(known))
        proof, found = self._worker.run("", call, is_cancelled)
        self._first_look |= {board: (inputs[board], one) for board, one in found.items()}
        return proof
