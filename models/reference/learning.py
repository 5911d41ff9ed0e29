"""From the good boards' descriptions to a model and its calibration, less any bad boards."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from models.golden.alignment import SAME_TURN
from models.golden.geometry import Mask, nearest_turn
from models.reference.calibration import Calibration, limit
from models.reference.comparison import STRUCTURE, AnomalyModel, Description, Distances
from models.reference.memory_bank import SLOTS, Coreset
from models.reference.pixel_learner import PixelLearner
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

_Usable = NDArray[np.bool_]
"""(N,): which of the boards that were taught may be compared with."""


def suspect_limit(boards: int) -> float:
    """The standardised score from which one of so many good boards is a suspect."""
    return float(limit(_SUSPECT / boards))


class ModelFitter:
    """Fits an `AnomalyModel` to good boards, calibrates it, and finds the bad boards among them.

    Boards go by number. `described` may compute one again, so they need not all be held.
    `board` marks the board in the window. Boards are described and scored on the `pool`.
    """

    def __init__(
        self, described: Callable[[int], Description], count: int, board: Mask, pool: Executor
    ) -> None:
        self._described, self._board, self._pool = described, board, pool
        self._last: tuple[list[int], _Taught, dict[int, Distances]] | None = None
        coarse = np.array(
            [*pool.map(lambda number: described(number).features[::3, ::3].ravel(), range(count))]
        )
        gram = coarse @ coarse.T
        self._apart = np.sqrt((np.diag(gram)[:, None] + np.diag(gram) - 2 * gram).clip(0))

    def fit(
        self, boards: Sequence[int], suspects: Collection[int], confirmed: Collection[int]
    ) -> tuple[AnomalyModel, Calibration, dict[int, Distances]]:
        """The model of `boards`, its calibration, and each board's distances from the others.

        The `suspects` need not be among the boards, and have little say in the limit. The
        `confirmed` ones get as much room as they need to pass.
        """
        taught, seen = self._cross_validated(boards)
        model = taught.rounded(self._pool)
        seen = seen | {i: model.distances(self._described(i)) for i in {*suspects} - {*boards}}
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
        # The rest set a slightly stricter limit when they are scored among all the boards, which
        # `fit` has to do anyway. Most sets pass even that, and need no scoring among the rest.
        return self._accused(rest, turns, among=boards) and self._accused(rest, turns, among=rest)

    def _accused(
        self, rest: Sequence[int], turns: Sequence[float], among: Sequence[int]
    ) -> dict[int, tuple[Distances, Calibration]]:
        """The other boards that the `rest` fail, by a limit from their scores `among` those."""
        taught, seen = self._cross_validated(among)
        # With few boards, widen the features' limit as if they were near copies of each other.
        copies = max(1, _ENOUGH_TO_ACCUSE / len(rest)) * taught.copies
        calibration = Calibration.of([seen[number] for number in rest], copies)
        doubtful, found = [number for number in range(len(turns)) if number not in rest], {}
        against_the_rest = dict.fromkeys(doubtful, np.isin(among, rest))
        for number, distances in self._scored(taught, against_the_rest).items():
            # The one board that lies another way round catches the light differently all over.
            is_turned = nearest_turn(turns[number], [turns[one] for one in rest]) > SAME_TURN
            level = distances.level(STRUCTURE) / calibration.levels[STRUCTURE]
            excused = is_turned and level > _OTHER_LIGHT
            if not excused and calibration.worst(distances) >= suspect_limit(len(turns)):
                found[number] = distances, calibration
        return found

    def _doubtful(self, boards: Sequence[int]) -> list[int]:
        """At most a quarter of the boards: those that stand out most against any small group.

        Boards with the same fault vouch for each other, but they cannot be in every group.
        """

        def against(group: Sequence[int]) -> dict[int, float]:
            model = self._taught(group).model()
            found = {i: model.distances(self._described(i)) for i in boards if i not in group}
            calibration = Calibration.of(list(found.values()), robust=True)
            return {number: calibration.worst(distances) for number, distances in found.items()}

        count = min(_GROUPS, len(boards) // _LEAST_IN_GROUP)
        scores = [*self._pool.map(against, (boards[first:SLOTS:count] for first in range(count)))]
        worst = {number: max(one.get(number, -np.inf) for one in scores) for number in boards}
        ranked = sorted(boards, key=lambda number: -worst[number])[: len(boards) // 4]
        return [number for number in ranked if worst[number] >= limit(_DOUBTFUL)]

    def _cross_validated(self, boards: Sequence[int]) -> tuple["_Taught", dict[int, Distances]]:
        """The boards as one, and the distances of each from the others.

        The last answer is kept, since `fit` needs the same one unless a suspect was left out.
        """
        if not self._last or self._last[0] != list(boards):
            self._last = None  # frees its bank before the next is made
            taught = self._taught(boards)
            others = dict(zip(boards, taught.others, strict=True))
            self._last = list(boards), taught, self._scored(taught, others)
        return self._last[1:]

    def _scored(self, taught: "_Taught", against: Mapping[int, _Usable]) -> dict[int, Distances]:
        """The distances of some boards, each from its own choice of the taught ones."""
        distances = self._pool.map(
            lambda number: taught.distances(self._described(number), against[number]), against
        )
        return dict(zip(against, distances, strict=True))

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
        self.others, coreset = others, None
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
        self._whole: AnomalyModel | None = None
        self._count = count = len(first)
        self._learners = {
            name: PixelLearner(kind, [one[name] for one in first], others[:count, :count], board)
            for name, kind in PLANES.items()
        }

    def model(self) -> AnomalyModel:
        """Of all the boards."""
        if not self._whole:
            everyone = np.ones(self._count, bool)
            pixels = {name: learner.model(everyone) for name, learner in self._learners.items()}
            self._whole = AnomalyModel(self._bank, pixels)
        return self._whole

    def rounded(self, pool: Executor) -> AnomalyModel:
        """`model`, as the reference's file keeps it."""
        pixels = pool.map(PixelLearner.rounded, self._learners.values())
        return AnomalyModel(self._bank, dict(zip(self._learners, pixels, strict=True)))

    def distances(self, board: Description, usable: _Usable) -> Distances:
        """Of a board from only the `usable` ones of these."""
        for_pixels, in_bank = usable[: self._count], usable[self._owners]
        if for_pixels.all():
            return self.model().distances(board, in_bank)
        # Each plane's model is dropped before the next is made, as together they are large.
        maps = {
            name: learner.model(for_pixels).distances(board.planes[name])
            for name, learner in self._learners.items()
        }
        by_features = AnomalyModel(self._bank, {}).distances(board, in_bank)
        return Distances({**maps, **by_features.maps}, board.seen)
