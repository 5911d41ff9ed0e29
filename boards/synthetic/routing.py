"""Traces that leave a pad, bend by 45 degrees and run beside their neighbours."""

import math

import numpy as np

from boards.synthetic.footprints import Pad
from boards.synthetic.shapes import FINE, Point, disc, stroke

_STEP = 3.0
_HEADINGS = [(math.cos(k * math.pi / 4), math.sin(k * math.pi / 4)) for k in range(8)]
_NO_NET = 30_000


class Router:
    """Remembers which net owns each cell, clearance included, so that nets never touch."""

    def __init__(self, size_wh: tuple[int, int], border: float, gap: float) -> None:
        self._gap = gap
        self._owner = np.full((size_wh[1] * FINE, size_wh[0] * FINE), _NO_NET, np.uint16)
        inset = round((border + gap) * FINE) + 1
        self._owner[inset:-inset, inset:-inset] = 0

    def is_free(self, low: Point, high: Point) -> bool:
        (left, top), (right, bottom) = (low * FINE).astype(int), (high * FINE).astype(int)
        area = self._owner[max(top, 0) : bottom, max(left, 0) : right]
        return area.size > 0 and not area.any()

    def claim_pad(self, pad: Pad, net: int) -> None:
        pad.draw(self._owner, net, self._gap)

    def claim_trace(self, points: Point, width: float) -> None:
        stroke(self._owner, points, width + 2 * self._gap, _NO_NET)

    def route(
        self, rng: np.random.Generator, pad: Pad, net: int, width: float, end_radius: float
    ) -> Point | None:
        """The trace's points, ending where a pad of `end_radius` fits; None if there is no way."""
        x, y = pad.centre.tolist()
        heading, straight, points = pad.heading, 0, [(x, y)]
        side = int(rng.choice([-1, 1]))
        for wish in rng.random(int(rng.integers(30, 240))).tolist():
            turns = [0] if straight < 3 else [0, side, -side]
            if straight > 8 and wish < 0.025:
                side = -side if wish < 0.012 else side
                turns = [side, 0]
            ways = (t for t in turns if self._clear(x, y, (heading + t) % 8, width / 2, net))
            if (turn := next(ways, None)) is None:
                break
            heading, straight = (heading + turn) % 8, 0 if turn else straight + 1
            x, y = x + _HEADINGS[heading][0] * _STEP, y + _HEADINGS[heading][1] * _STEP
            points.append((x, y))
        shortest = (pad.size_wh.max() / 2 + end_radius + 8) / _STEP
        while len(points) > shortest and not self._fits(*points[-1], end_radius, net):
            points.pop()
        if len(points) <= shortest:
            return None
        stroke(self._owner, points, width + 2 * self._gap, net)
        disc(self._owner, points[-1], end_radius + self._gap, net)
        return np.array(points)

    def _clear(self, x: float, y: float, heading: int, half: float, net: int) -> bool:
        dx, dy = _HEADINGS[heading]
        # Looking ahead leaves room to turn aside before an obstacle.
        reach = _STEP + half * 1.5 + 2
        probes = ((reach, 0), (_STEP, half), (_STEP, -half), (reach, half), (reach, -half))
        return all(self._ours(x + dx * a - dy * b, y + dy * a + dx * b, net) for a, b in probes)

    def _fits(self, x: float, y: float, radius: float, net: int) -> bool:
        return all(self._ours(x + dx * radius, y + dy * radius, net) for dx, dy in _HEADINGS)

    def _ours(self, x: float, y: float, net: int) -> bool:
        row, column = int(y * FINE), int(x * FINE)
        rows, columns = self._owner.shape
        return 0 <= row < rows and 0 <= column < columns and self._owner[row, column] in (0, net)


def bus(rng: np.random.Generator, size_wh: tuple[int, int], pitch: float) -> list[Point]:
    """Parallel traces that cross the whole board, now and then with room for pour between."""
    order = [0, 1] if rng.random() < 0.5 else [1, 0]
    length, breadth = np.array(size_wh)[order]
    count = int(rng.integers(2, max(3, min(10, breadth / 2.5 / pitch))))
    offsets = np.cumsum(pitch * np.where(rng.random(count) < 0.25, rng.uniform(1, 2.6, count), 1))
    # Each leg is long enough for the inner traces to take its bends.
    spine, slopes = [np.array([-50, rng.uniform(0.15, 0.85) * breadth])], [0]
    while spine[-1][0] < length + 50:
        slope = 0 if slopes[-1] else int(rng.choice([-1, 1]))
        run = rng.uniform(12, 70 if slope else 200) + offsets[-1] / 4
        spine.append(spine[-1] + run * np.array([1, slope]))
        slopes.append(slope)
    bends = np.array(slopes) + np.array([*slopes[1:], 0])
    mitres = np.column_stack([-bends * math.tan(math.pi / 8), np.ones(len(bends))])
    return [(np.array(spine) + mitres * at)[:, order] for at in offsets - offsets.mean()]
