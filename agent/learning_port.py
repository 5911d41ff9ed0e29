"""The station's side of `agent.learning.port`: labels out, models and alarms in."""

from collections.abc import Sequence

from agent.inspection.live_model import LiveModel
from agent.inspection.teacher import Teacher
from agent.monitoring.alarms import Alarms
from agent.store.labels import LabelledBoard, Labels
from models.folder import ModelFolder
from models.inspector import LARGE_FAULT, UNKNOWN


class LearningPort:
    """Implements `agent.learning.port.Station`, which documents each method."""

    def __init__(self, labels: Labels, model: LiveModel, teacher: Teacher, alarms: Alarms) -> None:
        self._labels = labels
        self._model = model
        self._teacher = teacher
        self._alarms = alarms

    def labelled_boards(self) -> Sequence[LabelledBoard]:
        classes = self._model.classes
        return [board for board in self._labels.labelled() if _is_trainable(board, classes)]

    def label_revision(self) -> int:
        return self._labels.revision()

    def switch_model(self, folder: ModelFolder) -> None:
        self._model.switch(folder)
        self._teacher.wake()  # a reference holds one model's calls on the good boards

    def raise_alarm(self, name: str, message: str) -> None:
        self._alarms.set(name, message)

    def clear_alarm(self, name: str) -> None:
        self._alarms.set(name, None)


def _is_trainable(board: LabelledBoard, classes: Sequence[str]) -> bool:
    """Whether the detector may be trained and scored on a board.

    Damage that has no class would be taught as background, and a picture that could not be
    inspected cannot be aligned or scored either.
    """
    labels = board.sample.boxes.labels
    # An older model may have a class called `unknown`. On a board that no reference judged, the
    # label is then that class.
    unnamed = UNKNOWN in labels and (board.reference or UNKNOWN not in classes)
    return not (unnamed or LARGE_FAULT in labels or board.verdict == "error")
