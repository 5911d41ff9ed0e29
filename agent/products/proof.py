"""Runs a change over a product's challenge set, and finds what it would let through.

This is the work of a child process. `agent.products.prover` decides what follows from it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.products.recipes import StoredRecipe
from agent.store.challenge_set import ChallengeBoard
from agent.store.classifiers import StoredClassifier
from agent.store.products import Zone
from agent.store.references import TaughtBoard
from boards.boxes import Boxes, intersections
from boards.errors import DataError
from models.errors import ModelError
from models.folder import ModelFolder
from models.inspector import RESERVED_LABELS, Inspection, Inspector, Recipe
from service.job import report_progress


@dataclass(frozen=True)
class Escape:
    """A labelled board with faults that are caught now, and would not be after the change."""

    board: int
    revision: int
    """Of the label that says so."""
    places: list[Zone]


@dataclass(frozen=True)
class Unjudged(Escape):
    """A faulty board that would get `error`, so nothing shows that its faults are still caught."""

    reason: str


@dataclass(frozen=True)
class Widening:
    """A newly taught good board that a critical zone does not accept as it stands."""

    view: str
    sha256: str
    name: str
    places: list[Zone]
    """Empty if the board cannot be compared at all."""


@dataclass
class Proof:
    """What a change does to the challenge set. The counts are of boards, after the change."""

    faulty: int = 0
    caught: int = 0
    good: int = 0
    false_rejects: int = 0
    escapes: list[Escape] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)
    widening: list[Widening] = field(default_factory=list)
    obvious: set[int] = field(default_factory=set)
    """Of a new classifier, the label revisions of the boards that need no second look."""

    @property
    def needs_person(self) -> bool:
        """Whether the change must wait for somebody to look at these boards."""
        return bool(self.escapes or self.unjudged or self.widening)

    def record(self, subject: Mapping[str, Any]) -> dict[str, Any]:
        """The proof as the audit trail keeps it."""
        found = {key: value for key, value in asdict(self).items() if key != "obvious"}
        return {**subject, **found, "outcome": "held" if self.needs_person else "passed"}


@dataclass(frozen=True)
class ViewInspector:
    """One view as it is inspected before a change, or after it. It loads when first used."""

    stored: StoredRecipe
    model: ModelFolder
    classifier: StoredClassifier | None
    runtime: str
    threads: int
    follows_model: bool = False
    """Whether the reference is first brought up to date with the model, as teaching would do."""

    @cached_property
    def recipe(self) -> Recipe | str:
        """The loaded recipe, or else why its golden board or reference cannot be used."""
        try:
            recipe = self.stored.open(self.threads, self.model if self.follows_model else None)
        except (ModelError, DataError) as error:
            return str(error)
        classifier = self.classifier.open(self.threads) if self.classifier else None
        return replace(recipe, classifier=classifier)

    @cached_property
    def _inspector(self) -> Inspector:
        return Inspector(self.model, self.threads, self.runtime)

    def inspect(self, picture: Path, second_look: bool = True) -> Inspection:
        """Inspect a picture as the line would, or without the second look for known faults."""
        if isinstance(self.recipe, str):
            return Inspection("error", reason=self.recipe)
        return self._inspector.inspect_file(picture, replace(self.recipe, second_look=second_look))


@dataclass(frozen=True)
class ViewChange:
    """A change to one view, and the boards to prove it on."""

    before: ViewInspector
    after: ViewInspector | None
    """None if the view is to go, so that nothing would stop its faults."""
    boards: Sequence[ChallengeBoard]
    added: Mapping[TaughtBoard, Path]
    """Where there are critical zones, the files of the boards that only the new reference has."""


def prove(changes: list[ViewChange]) -> Proof:
    """Inspect each challenge set as after the change. This empties `changes`, to free memory."""
    proof, total = Proof(), sum(len(change.boards) for change in changes)
    while changes:
        change = changes.pop()
        for board in change.boards:
            report_progress((proof.faulty + proof.good) / total)
            _prove_board(change, board, proof)
        proof.widening += _widening(change)
    return proof


def prove_second_look(change: ViewChange, obvious: Collection[int]) -> Proof:
    """Prove a change of the classifier alone, on faulty boards.

    It cannot lose a fault that is caught with no second look. The boards whose label revisions are
    known to be `obvious` in that way are not inspected again.
    """
    proof = Proof()
    for board in change.boards:
        report_progress(proof.faulty / len(change.boards))
        if board.revision in obvious or _is_obvious(board, change.before):
            proof.obvious.add(board.revision)
            proof.faulty, proof.caught = proof.faulty + 1, proof.caught + 1
        else:
            _prove_board(change, board, proof)
    return proof


def _is_obvious(board: ChallengeBoard, inspector: ViewInspector) -> bool:
    calls = inspector.inspect(board.image, second_look=False).defects
    return bool(_touch(board.faults, calls).all())


def _prove_board(change: ViewChange, board: ChallengeBoard, proof: Proof) -> None:
    """Add to the proof how one board fares."""
    after = change.after.inspect(board.image) if change.after else Inspection("pass")
    if not len(board.faults):
        proof.good += 1
        proof.false_rejects += after.verdict != "pass"
        return
    proof.faulty += 1
    proof.caught += after.verdict == "fail"
    # Most faults are still caught, and their boards need no second inspection.
    if not len(missed := board.faults[~_touch(board.faults, after.defects)]):
        return
    before = change.before.inspect(board.image)
    if after.verdict != "error":
        lost = lost_faults(missed, before, after)
        if (is_doubtful := _may_be_memorised(lost, board)).any():
            first_look = change.before.inspect(board.image, second_look=False)
            lost = lost[~is_doubtful | _touch(lost, lost_faults(missed, first_look, after))]
        if len(lost):
            proof.escapes.append(Escape(board.id, board.revision, _zones(lost)))
    # With the earlier golden board or reference lost, nothing shows that it was uncaught then too.
    elif before.verdict == "fail" or isinstance(change.before.recipe, str):
        reason = after.reason.removeprefix(f"{board.image}: ")
        proof.unjudged.append(Unjudged(board.id, board.revision, _zones(missed), reason))


def _may_be_memorised(faults: Boxes, board: ChallengeBoard) -> NDArray[np.bool_]:
    """Which faults the line missed when they came, and the classifier has since learnt from.

    The second look knows its own examples, so catching one says nothing of the next board. Such
    catches come and go as other examples are added, and would hold most of a fleet's names.
    """
    is_example = np.array([label not in RESERVED_LABELS for label in faults.labels], bool)
    return is_example & ~_touch(faults, board.calls)


def lost_faults(missed: Boxes, before: Inspection, after: Inspection) -> Boxes:
    """Those of the `missed` faults that the change is to blame for.

    That is all of them if the board passes only now. Otherwise it is those that had a call before:
    another fault may stop this board, but would not stop the next.
    """
    if after.verdict == "pass" and before.verdict != "pass":
        return missed
    return missed[_touch(missed, before.defects)]


def _widening(change: ViewChange) -> Iterator[Widening]:
    if not change.after:
        return
    view = change.before.stored.product
    # Zones that came with the boards count too. Teaching keeps their pixels in place.
    critical = [zone.xyxy for zone in (*view.critical, *change.after.stored.product.critical)]
    zones = Boxes.of(critical, ["critical"] * len(critical))
    for board, picture in change.added.items():
        found = change.before.inspect(picture)
        if found.to_frame is None:
            yield Widening(view.name, board.sha256, board.name, [])
        elif len(calls := found.defects[_touch(found.defects, zones.warped(found.to_frame))]):
            yield Widening(view.name, board.sha256, board.name, _zones(calls))


def _touch(boxes: Boxes, others: Boxes) -> NDArray[np.bool_]:
    return np.asarray(intersections(boxes.xyxy, others.xyxy).any(axis=1))


def _zones(boxes: Boxes) -> list[Zone]:
    return [(x, y, right, bottom) for x, y, right, bottom in boxes.xyxy.round().tolist()]
