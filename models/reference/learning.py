"""From the good boards' descriptions to a model and its calibration, less any bad boards."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from models.golden.alignment import SAME_TURN
from models.golden.geometry import Mask, nearest_turn
from models.reference.calibration import Calibration, limit
from models.reference.comparison import STRUCTURE, AnomalyModel, Description, Distances
from models.reference.memory_bank import SLOTS, Coreset
from models.reference.pixel_learner import PixelLearner
from models.reference.pixel_model import PixelModel
from models.reference.planes import PLANES, Plane

_REACH = 2
_MOST_FOR_PIXELS = 24
_NEAR_COPY = 0.6
"""Boards are near copies if they lie closer than this share of the median distance."""
_MOST_COPIES = 16
_OTHER_LIGHT = 1.5
_LEAST_TO_SCREEN, _GROUPS, _LEAST_IN_GROUP = 6, 4, 3
_DOUBTFUL, _SUSPECT = 0.1, 0.002
"""How rare a board must be for a second look, and how seldom a sound set should lose a board. A
good board that is left out may be the only one to show a common variation."""
_ENOUGH_TO_ACCUSE = 16
"""Fewer boards than this often agree by chance, and would make a good one look bad."""


def suspect_limit(boards: int) -> float:
    """The standardised score from which one of so many good boards is a suspect."""
    return float(limit(_SUSPECT / boards))


class ModelFitter:
    """Fits an `AnomalyModel` to good boards, calibrates it, and finds the bad boards among them.

    Boards go by number. `described` may compute one again, so they need not all be held.
    `board` marks the board in the window.
    """

    def __init__(self, described: Callable[[int], Description], count: int, board: Mask) -> None:
        self._described, self._board = described, board
        coarse = np.array([described(i).features[::3, ::3].ravel() for i in range(count)])
        gram = coarse @ coarse.T
        self._apart = np.sqrt((np.diag(gram)[:, None] + np.diag(gram) - 2 * gram).clip(0))

    def fit(
        self, boards: Sequence[int], suspects: Collection[int], confirmed: Collection[int]
    ) -> tuple[AnomalyModel, Calibration, dict[int, Distances]]:
        """The model of `boards`, its calibration, and each board's distances from the others.

        The `suspects` need not be among the boards, and have little say in the limit. The
        `confirmed` ones get as much room as they need to pass.
        """
        taught = self._taught(boards)
        seen = self._left_out(taught, boards)
        model = taught.rounded()
        seen |= {one: model.distances(self._described(one)) for one in {*suspects} - {*boards}}
        usual = [seen[number] for number in boards if number not in suspects]
        calibration = Calibration.of(usual, taught.copies, [seen[number] for number in suspects])
        return model, calibration.tolerating([seen[number] for number in confirmed]), seen

    def suspects(self, turns: Sequence[float]) -> dict[int, tuple[Distances, Calibration]]:
        """The boards that the rest would plainly fail, each with how the rest see it.

        `turns` has the angle at which each of the first boards lay. Only those are looked at.
        """
        boards = range(len(turns))
        if len(boards) < _LEAST_TO_SCREEN or not (doubtful := self._doubtful(boards)):
            return {}
        rest = [number for number in boards if number not in doubtful]
        taught = self._taught(rest)
        # With few boards, widen the features' limit as if they were near copies of each other.
        copies = max(1, _ENOUGH_TO_ACCUSE / len(rest)) * taught.copies
        calibration = Calibration.of(list(self._left_out(taught, rest).values()), copies)
        model = taught.model()
        found = {}
        for number in doubtful:
            distances = model.distances(self._described(number))
            # The one board that lies another way round catches the light differently all over.
            is_turned = nearest_turn(turns[number], [turns[one] for one in rest]) > SAME_TURN
            level = distances.level(STRUCTURE) / calibration.levels[STRUCTURE]
            excused = is_turned and level > _OTHER_LIGHT
            if not excused and calibration.worst(distances) >= suspect_limit(len(boards)):
                found[number] = distances, calibration
        return found

    def _doubtful(self, boards: Sequence[int]) -> list[int]:
        """At most a quarter of the boards: those that stand out most against any small group.

        Boards with the same fault vouch for each other, but they cannot be in every group.
        """
        count, worst = min(_GROUPS, len(boards) // _LEAST_IN_GROUP), dict.fromkeys(boards, -np.inf)
        for first in range(count):
            group = boards[first:SLOTS:count]
            model = self._taught(group).model()
            found = {i: model.distances(self._described(i)) for i in boards if i not in group}
            calibration = Calibration.of(list(found.values()), robust=True)
            for number, distances in found.items():
                worst[number] = max(worst[number], calibration.worst(distances))
        ranked = sorted(boards, key=lambda number: -worst[number])[: len(boards) // 4]
        return [number for number in ranked if worst[number] >= limit(_DOUBTFUL)]

    def _left_out(self, taught: "_Taught", boards: Sequence[int]) -> dict[int, Distances]:
        """The distances of each board that was taught from the others."""
        return {one: taught.distances(self._described(one), i) for i, one in enumerate(boards)}

    def _others(self, boards: Sequence[int]) -> NDArray[np.bool_]:
        """(N, N): which boards each is scored against. A near copy would vouch for its twin."""
        apart, different = self._apart[np.ix_(boards, boards)], ~np.eye(len(boards), dtype=bool)
        # If more boards than this look alike, they are not copies but the usual look.
        most = min(len(boards) // 4, _MOST_COPIES)
        least = np.minimum(_NEAR_COPY * np.median(apart[different]), np.sort(apart)[:, 1 + most])
        return np.asarray(different & (apart >= least[:, None]))

    def _taught(self, boards: Sequence[int]) -> "_Taught":
        return _Taught(map(self._described, boards), self._others(boards), self._board)


class _Taught:
    """Some good boards, held so that any of them can be left out again."""

    def __init__(
        self, boards: Iterable[Description], others: NDArray[np.bool_], board: Mask
    ) -> None:
        self._others, coreset = others, None
        self.copies = 1 / float(np.mean(1 / (len(others) - others.sum(axis=1))))
        """The mean size of a set of near copies."""
        slots = min(len(others), SLOTS)
        first: list[Mapping[str, Plane]] = []
        for one in boards:
            coreset = coreset.add(one.features) if coreset else Coreset(one.features, slots)
            if len(first) < _MOST_FOR_PIXELS:
                first.append(one.planes)
        assert coreset
        self._bank, self._owners = coreset.finish(_REACH)
        self._count = count = len(first)
        self._learners = learners = {
            name: PixelLearner(kind, [one[name] for one in first], others[:count, :count], board)
            for name, kind in PLANES.items()
        }
        # Caching a method would make a reference cycle, which holds the boards in memory until the
        # garbage collector runs.
        self._pixels = lru_cache(maxsize=2)(partial(_pixel_models, learners))

    def model(self) -> AnomalyModel:
        """Of all the boards."""
        return AnomalyModel(self._bank, self._pixels((True,) * self._count))

    def rounded(self) -> AnomalyModel:
        """`model`, as the reference's file keeps it."""
        pixels = self.model().pixels.items()
        return AnomalyModel(
            self._bank, {name: self._learners[name].rounded(one) for name, one in pixels}
        )

    def distances(self, board: Description, index: int) -> Distances:
        """Of the board that was taught at this index, from those that are not too like it."""
        usable = self._others[index]
        model = AnomalyModel(self._bank, self._pixels(tuple(usable[: self._count].tolist())))
        return model.distances(board, usable[self._owners])


def _pixel_models(
    learners: Mapping[str, PixelLearner], usable: tuple[bool, ...]
) -> dict[str, PixelModel]:
    return {name: learner.model(np.array(usable)) for name, learner in learners.items()}
