"""The station's side of `agent.learning.port`: labels and names out, models and alarms in."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from agent.live_model import LiveModel
from agent.monitoring.alarms import Alarms
from agent.naming.examples import StationExamples
from agent.products.prover import Prover
from agent.products.recipes import StoredRecipe
from agent.products.registry import ProductRegistry
from agent.products.teacher import Teacher
from agent.store import Store
from agent.store.changes import THE_STATION
from agent.store.labels import LabelledBoard
from boards.boxes import Boxes
from models.folder import ModelFolder
from models.inspector import LARGE_FAULT, UNKNOWN


class LearningPort:
    """Implements `agent.learning.port.StationPort`, which documents each method."""

    def __init__(
        self,
        store: Store,
        model: LiveModel,
        products: ProductRegistry,
        teacher: Teacher,
        prover: Prover,
        alarms: Alarms,
    ) -> None:
        self._store = store
        self._names = store.names
        self._model = model
        self._products = products
        self._teacher = teacher
        self._prover = prover
        self._alarms = alarms
        self.examples = StationExamples(store)

    def labelled_boards(self) -> Sequence[LabelledBoard]:
        classes, boards = self._model.classes, self._store.labels.labelled()
        return [self._by_class(one, classes) for one in boards if _is_trainable(one, classes)]

    def _by_class(self, board: LabelledBoard, classes: Sequence[str]) -> LabelledBoard:
        """A class that was renamed here still has its first name in the model."""

        def class_for(name: str) -> str:
            return self._names.class_for(name, classes) or name

        def by_class(boxes: Boxes) -> Boxes:
            return replace(boxes, labels=tuple(map(class_for, boxes.labels)))

        sample, looked_for = board.sample, board.sample.annotated_classes
        # Whoever gave a new name looked for that fault too, on this board.
        sample = replace(
            sample,
            boxes=by_class(sample.boxes),
            false_calls=by_class(sample.false_calls),
            annotated_classes=looked_for
            and frozenset(map(class_for, {*looked_for, *sample.boxes.labels})),
        )
        return replace(board, sample=sample)

    def recipes(self) -> dict[str, StoredRecipe]:
        products = [self._products.live(one.name) for one in self._products.all()]
        self._store.references.lend({product.reference for product in products})
        return {product.name: StoredRecipe.of(product, self._store) for product in products}

    def label_revision(self) -> int:
        return self._store.labels.revision()

    def proposals(self, state: str) -> dict[str, int]:
        names, classes = self._names, self._model.classes
        return {
            name: names.boards_labelled(name)
            for name, its_state in names.states().items()
            if its_state == state and (state == "sent" or not names.class_for(name, classes))
        }

    def settle_proposal(self, name: str, as_class: str | None, by: str) -> None:
        names = self._names
        if as_class and (target := names.current(as_class)) != names.current(name):
            names.set_successors(name, {target: None, names.current(name): target}, by)
        names.set_state(name, "taken" if as_class else "declined", by)

    def prove_model(
        self,
        folder: ModelFolder,
        is_cancelled: Callable[[], bool],
        replaced: ModelFolder | None = None,
    ) -> list[str]:
        return self._prover.prove_model(folder, is_cancelled, replaced)

    def switch_model(self, folder: ModelFolder, by: str = "") -> None:
        self._model.switch(folder)
        self._store.models.note_live(folder, by or THE_STATION)
        self._teacher.wake()  # a reference holds one model's calls on the good boards

    def raise_alarm(self, name: str, message: str) -> None:
        self._alarms.set(name, message)

    def clear_alarm(self, name: str) -> None:
        self._alarms.set(name, None)


def _is_trainable(board: LabelledBoard, classes: Sequence[str]) -> bool:
    """Whether the detector may be trained and scored on a board.

    Damage that has no name would be taught as background, and a picture that could not be
    inspected cannot be aligned or scored either.
    """
    labels = board.sample.boxes.labels
    # An older model may have a class called `unknown`. On a board that no reference judged, the
    # label is then that class.
    unnamed = UNKNOWN in labels and (board.reference or UNKNOWN not in classes)
    unfit = board.is_partial or board.verdict in ("error", "skipped")
    return not (unnamed or LARGE_FAULT in labels or unfit)
