"""What another threshold would have done to the boards that technicians have reviewed.

Boards are counted by the rules of `fedaoi qualify`. Nothing is inspected again: each record has
the scores of its calls and near misses. Import this where it is used, as it loads SciPy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agent.board import Board
from agent.products.registry import LoadedProduct
from agent.store import Store
from agent.store.names import Names
from models.evaluation.bounds import Rate
from models.evaluation.trade_off import FALSE_REJECT_SETTINGS
from models.folder import Manifest
from models.inspector import UNKNOWN

_THRESHOLDS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)


def described(mistakes: int, boards: int) -> dict[str, Any]:
    """A rate with the boards behind it, and its one-sided 95% upper bound."""
    return {"mistakes": mistakes, "boards": boards, "bound": Rate(mistakes, boards).upper_bound}


def independent(
    reviewed: Sequence[tuple[Board, bool]], taught_from: set[str]
) -> list[tuple[Board, bool]]:
    """The reviewed boards that count as evidence.

    Left out are the good boards themselves, copies of one file, and files labelled both ways.
    """
    files: dict[str | None, list[tuple[Board, bool]]] = {}
    for board, is_good in reviewed:
        if board.image_hash not in taught_from and not _is_golden(board):
            files.setdefault(board.image_hash, []).append((board, is_good))
    return [copies[0] for copies in files.values() if len({good for _, good in copies}) == 1]


def _is_golden(board: Board) -> bool:
    return bool(board.golden and (board.image_hash or "").startswith(board.golden.split(".")[0]))


def what_if(
    store: Store, loaded: LoadedProduct, model: Manifest, label: str, since: float, lot: str
) -> dict[str, Any]:
    """The mistakes at each value of one setting, with all other settings as they are today.

    `label` is a class, or `unknown` for the reference's sensitivity.
    """
    product, reference = loaded.product, loaded.recipe.reference
    reviewed = store.labels.reviewed(product.name, since, lot)
    boards = independent(reviewed, {one.sha256 for one in store.good_boards.of(product.name)})
    today = {name: product.thresholds.get(name, model.thresholds[name]) for name in model.classes}
    if reference:
        today[UNKNOWN] = reference.threshold(loaded.recipe.false_rejects)
    if label == UNKNOWN and reference:
        present = loaded.recipe.false_rejects
        settings = {
            one: reference.threshold(one) for one in sorted({*FALSE_REJECT_SETTINGS, present})
        }
    else:
        present = today[label]
        settings = {one: one for one in sorted({*_THRESHOLDS, present}, reverse=True)}
    scores = [(_Scores.of(board, store.names), is_good) for board, is_good in boards]

    def mistakes_at(threshold: float) -> dict[str, Any]:
        thresholds = _by_current_name(today | {label: threshold}, store.names)
        good = [one.is_stopped(thresholds) for one, is_good in scores if is_good]
        defective = [one.is_stopped(thresholds) for one, is_good in scores if not is_good]
        return {
            "false_rejects": described(good.count(True), len(good)),
            "escapes": described(defective.count(False), len(defective)),
        }

    return {
        "label": label,
        "left_out": len(reviewed) - len(boards),
        "by_other_models": sum(board.model != model.id for board, _ in boards),
        "rows": [
            {"setting": setting, "in_use": setting == present, **mistakes_at(threshold)}
            for setting, threshold in settings.items()
        ],
    }


@dataclass(frozen=True)
class _Scores:
    """What a board's record says about the thresholds that would stop it."""

    highest: dict[str, float]
    """The highest score of each class, among its calls and near misses."""
    called: set[str]
    was_inspected: bool

    @classmethod
    def of(cls, board: Board, names: Names) -> "_Scores":
        found, highest = board.as_found(), dict[str, float]()
        for boxes in (found.defects, found.near_misses):
            for label, score in zip(boxes.labels, boxes.confidence.tolist(), strict=True):
                highest[names.current(label)] = max(score, highest.get(names.current(label), 0))
        if not board.reference:  # a golden board's `unknown` is not held to the sensitivity
            highest.pop(UNKNOWN, None)
        return cls(highest, set(map(names.current, found.defects.labels)), board.verdict != "error")

    def is_stopped(self, thresholds: Mapping[str, float]) -> bool:
        """A call that no threshold applies to, such as a large fault, stops the board anyway."""
        held = self.highest.keys() & thresholds.keys()
        if not self.was_inspected or self.called - held:
            return True
        return any(self.highest[name] >= thresholds[name] for name in held)


def _by_current_name(thresholds: Mapping[str, float], names: Names) -> dict[str, float]:
    """Classes that were merged share a name in the records, and get their lowest threshold."""
    highest_first = sorted(thresholds.items(), key=lambda item: -item[1])
    return {names.current(name): threshold for name, threshold in highest_first}
