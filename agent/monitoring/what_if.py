"""What another threshold would have done to the boards that technicians have reviewed.

Boards are counted by the rules of `fedaoi qualify`. Nothing is inspected again: each record has
the scores of its calls and near misses. Import this where it is used, as it loads SciPy.
"""

from collections.abc import Sequence
from typing import Any

from agent.inspection.board import Board
from agent.products.registry import LoadedProduct
from agent.store import Store
from models.evaluation.bounds import Rate
from models.evaluation.trade_off import FALSE_REJECT_SETTINGS, OperatingPoint, stopped_up_to
from models.folder import Manifest
from models.inspector import UNKNOWN

_THRESHOLDS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)


def described(mistakes: int, boards: int) -> dict[str, Any]:
    """A rate with the boards behind it, and its one-sided 95% upper bound."""
    return {"mistakes": mistakes, "boards": boards, "bound": Rate(mistakes, boards).upper_bound}


def independent(
    reviewed: Sequence[tuple[Board, bool]], taught_from: set[str]
) -> list[tuple[Board, bool]]:
    """Without the good boards themselves, copies of one file, and files labelled both ways."""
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
    """A row for each setting. `label` is a class, or `unknown` for the reference's sensitivity."""
    product, reference = loaded.product, loaded.recipe.reference
    reviewed = store.labels.reviewed(product.name, since, lot)
    boards = independent(reviewed, {one.sha256 for one in store.good_boards.of(product.name)})
    if label == UNKNOWN and reference:
        present = loaded.recipe.false_rejects
        settings = {
            one: reference.threshold(one) for one in sorted({*FALSE_REJECT_SETTINGS, present})
        }
    else:
        present = product.thresholds.get(label, model.thresholds[label])
        settings = {one: one for one in sorted({*_THRESHOLDS, present}, reverse=True)}
    varies = set(store.names.spellings(label)).__contains__
    scores: dict[bool, list[float]] = {True: [], False: []}
    for board, is_good in boards:
        found = board.as_found()
        scores[is_good].append(
            stopped_up_to(found.verdict, found.defects, found.near_misses, varies)
        )
    points = {
        one: OperatingPoint.at(at, scores[True], scores[False]) for one, at in settings.items()
    }
    return {
        "label": label,
        "left_out": len(reviewed) - len(boards),
        "by_other_models": sum(board.model != model.id for board, _ in boards),
        "rows": [
            {
                "setting": setting,
                "in_use": setting == present,
                "false_rejects": described(
                    point.false_rejects.mistakes, point.false_rejects.boards
                ),
                "escapes": described(point.escapes.mistakes, point.escapes.boards),
            }
            for setting, point in points.items()
        ],
    }
