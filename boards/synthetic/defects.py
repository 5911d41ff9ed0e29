"""Defects cut into or added to a design's copper, each sized by the copper around it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from boards.boxes import Boxes, intersections
from boards.errors import DataError
from boards.samples import STARTER_CLASSES
from boards.synthetic.design import Design
from boards.synthetic.footprints import Pad
from boards.synthetic.shapes import FINE, Mask, Point, distance_from, fill, stroke

_REACH = 60.0
_TRIES = 80


@dataclass(frozen=True)
class Damage:
    copper: Mask
    undrilled: tuple[Pad, ...]
    boxes: Boxes


@dataclass(frozen=True)
class _Edge:
    """A place on a straight copper edge."""

    point: Point
    outward: Point
    width: float
    """Of the copper behind it."""
    gap: float
    """To the copper in front of it."""

    def at(self, along: Sequence[float] | Point, out: Sequence[float] | Point) -> Point:
        tangent = np.array([-self.outward[1], self.outward[0]])
        return self.point + np.outer(along, tangent) + np.outer(out, self.outward)


@dataclass(frozen=True)
class _Mark:
    """A polygon, or a line of `width`, of copper added or removed."""

    points: Point
    adds: bool
    margin: float
    """From the mark to its box, which takes in the copper that it affects."""
    width: float = 0


class _Copper:
    """Measures a clean design."""

    def __init__(self, design: Design, hidden: Mask) -> None:
        self._mask = design.copper
        self._hidden = hidden
        self._signed = distance_from(design.copper) - distance_from(~design.copper)
        outlines = cv2.findContours(design.copper, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        self._outline = np.vstack([np.zeros((1, 1, 2)), *outlines])[:, 0]

    def distance(self, points: Point) -> Point:
        """From the copper's edge: negative inside."""
        return self._signed[self._cells(points)].astype(float)

    def hides(self, points: Point) -> bool:
        return bool(self._hidden[self._cells(points)].any())

    def random_edge(self, rng: np.random.Generator) -> _Edge | None:
        point = self._outline[rng.integers(len(self._outline))] / FINE
        around = self.distance(point + 1.5 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]))
        slope = around[:2] - around[2:]
        if not slope.any() or self.hides(point[None]):
            return None
        angle = np.round(np.arctan2(slope[1], slope[0]) / (np.pi / 4)) * np.pi / 4
        outward = np.array([np.cos(angle), np.sin(angle)])
        steps = np.arange(1, _REACH, 0.5)
        behind = self._mask[self._cells(point - np.outer(steps, outward))] == 0
        ahead = self._mask[self._cells(point + np.outer(steps, outward))] > 0
        width, gap = (steps[hit.argmax()] if hit.any() else _REACH for hit in (behind, ahead))
        edge = _Edge(point, outward, width, gap)
        return edge if width > 2 and gap > 2.5 and self.is_straight(edge, 10) else None

    def is_straight(self, edge: _Edge, length: float) -> bool:
        line = edge.at(np.linspace(-length / 2, length / 2, 5), np.zeros(5))
        return bool(np.abs(self.distance(line)).max() < 1.3) and not self.hides(line)

    def _cells(self, points: Point) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
        cells = np.clip(np.round(points * FINE), 0, np.array(self._mask.shape[::-1]) - 1)
        return cells[:, 1].astype(int), cells[:, 0].astype(int)


def _bump(rng: np.random.Generator, copper: _Copper, edge: _Edge, adds: bool) -> _Mark | None:
    room = edge.gap if adds else edge.width
    height = min(room * rng.uniform(0.35, 0.72), rng.uniform(4, 12))
    length = float(np.clip(height * np.exp(rng.uniform(0.4, 2.2)), 4.5, 46))
    if height < 1.8 or not copper.is_straight(edge, length + 4):
        return None
    along = np.linspace(-1, 1, 11)
    # From a pointed tooth through a dome to a flat step.
    profile = (1 - np.abs(along) ** rng.choice([1, 1.5, 2, 3, 8])) ** rng.uniform(0.5, 1.3)
    profile *= 1 + rng.normal(0, rng.choice([0.03, 0.14]), 11)
    out = np.concatenate([[-1], np.minimum(profile * height, room - 1.2), [-1]])
    along = np.concatenate([[-1], along, [1]]) * length / 2
    margin = 4.5 + 0.07 * length + 0.3 * height + 0.7 * adds
    return _Mark(edge.at(along, out if adds else -out), adds, margin)


def _mouse_bite(rng: np.random.Generator, copper: _Copper, edge: _Edge) -> _Mark | None:
    return _bump(rng, copper, edge, adds=False)


def _spur(rng: np.random.Generator, copper: _Copper, edge: _Edge) -> _Mark | None:
    if edge.gap < 14 or rng.random() < 0.7:
        return _bump(rng, copper, edge, adds=True)
    length = min(edge.gap - 7, rng.uniform(6, 18))
    whisker = edge.at([0, length * rng.uniform(-0.7, 0.7)], [0, length])
    return _Mark(whisker, True, 8, rng.uniform(2.5, 6))


def _crossing(
    rng: np.random.Generator, edge: _Edge, start: float, end: float, breadth: float
) -> Point:
    """A band across the edge from `start` to `end`, slanted and a little ragged."""
    out = np.linspace(start, end, 4)
    middle = (out - out.mean()) * rng.choice([0.08, 0.5]) * rng.uniform(-1, 1)
    ragged = rng.normal(0, breadth * rng.choice([0.02, 0.12]), (2, 4))
    left, right = middle - breadth / 2 + ragged[0], middle + breadth / 2 + ragged[1]
    return np.vstack([edge.at(left, out), edge.at(right, out)[::-1]])


def _open_circuit(rng: np.random.Generator, copper: _Copper, edge: _Edge) -> _Mark | None:
    breadth = rng.uniform(2.5, 6 + edge.width * 0.45)
    far = _Edge(edge.at([0], [-edge.width])[0], -edge.outward, edge.width, 0)
    if edge.width > 30 or not all(copper.is_straight(e, breadth + 10) for e in (edge, far)):
        return None
    band = _crossing(rng, edge, 1, -edge.width - 1, breadth)
    return _Mark(band, False, min(4 + 0.33 * edge.width, 9.5))


def _short(rng: np.random.Generator, copper: _Copper, edge: _Edge) -> _Mark | None:
    if edge.gap > 42:
        return None
    breadth = rng.uniform(2.2, 4.5 + min(edge.gap, 15) * 0.3)
    band = _crossing(rng, edge, -1.5, edge.gap + 1.5, breadth)
    if copper.distance(band[[0, 3, 4, 7]]).max() > 0.5:
        return None
    return _Mark(band, True, min(7.5 + 0.3 * min(edge.width, 14) + 0.4 * edge.gap, 16))


def _blob(rng: np.random.Generator, centre: Point, radius: float) -> Point:
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    radii = radius * (1 + rng.normal(0, rng.choice([0.03, 0.2]), 10)).clip(0.5, 1.3)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return centre + radii[:, None] * circle * rng.uniform(0.65, 1, 2)


def _spurious_copper(rng: np.random.Generator, copper: _Copper, edge: _Edge) -> _Mark | None:
    out = edge.gap / 2 if edge.gap < 30 else rng.uniform(9, edge.gap - 9)
    if edge.gap > 16 and rng.random() < 0.3:
        mark = _Mark(_blob(rng, edge.at([0], [out])[0], rng.uniform(2.5, 7)), True, 9)
    else:
        along = np.linspace(-0.5, 0.5, 9) * np.exp(rng.uniform(np.log(7), np.log(62)))
        slant = rng.uniform(-0.8, 0.8) if edge.gap > 25 and rng.random() < 0.3 else 0
        width = float(np.clip(edge.gap * rng.uniform(0.2, 0.5), 2.2, rng.uniform(4, 9)))
        mark = _Mark(edge.at(along, out + slant * along), True, 5.8 + 0.4 * width, width)
    return mark if copper.distance(mark.points).min() > mark.width / 2 + 1.3 else None


def _pin_hole(rng: np.random.Generator, copper: _Copper, edge: _Edge) -> _Mark | None:
    centre = edge.at([0], [-edge.width * rng.uniform(0.35, 0.65)])[0]
    blob = _blob(rng, centre, rng.uniform(2.2, 7))
    return _Mark(blob, False, 9) if copper.distance(blob).max() < -1.8 else None


def _large(rng: np.random.Generator, copper: _Copper, edge: _Edge, adds: bool) -> _Mark | None:
    """A splash or a void many times the usual size."""
    centre, radius = edge.point, rng.uniform(42, 115)
    blob = _blob(rng, centre, radius)
    # The box must fit what shows, so most of the rim has to lie where the mark changes something.
    shows = (copper.distance(centre + (blob - centre) * 0.9) > 0) == adds
    return _Mark(blob, adds, 10) if shows.mean() >= 0.6 else None


_MARKS: dict[str, Callable[[np.random.Generator, _Copper, _Edge], _Mark | None]] = {
    "mouse_bite": _mouse_bite,
    "open_circuit": _open_circuit,
    "short": _short,
    "spur": _spur,
    "spurious_copper": _spurious_copper,
    "pin_hole": _pin_hole,
}


def damage(
    rng: np.random.Generator,
    design: Design,
    hidden: Mask,
    count: int,
    classes: Sequence[str],
    large: bool,
) -> Damage:
    """Place `count` defects clear of `hidden`, or as many as the design has room for."""
    if unknown := sorted(set(classes) - set(STARTER_CLASSES)):
        raise DataError(f"synthetic boards have no defect called {', '.join(unknown)}")
    boxes, undrilled, mask = Boxes.of(), [], design.copper.copy()
    if not count or not classes:
        return Damage(mask, (), boxes)
    copper = _Copper(design, hidden)
    covered = [pad for part in design.mounted for pad in part.pads]
    drilled = [p for p in design.pads if p.drill and p.size_wh.max() < 46 and p not in covered]

    def fits(xyxy: Point) -> bool:
        inside = xyxy.min() >= 0 and (xyxy[2:] <= design.size_wh).all()
        return bool(inside) and not intersections(xyxy[None].astype("f"), boxes.xyxy).any()

    def place(label: str) -> Point | None:
        if label == "missing_hole":
            if not drilled:
                return None
            pad = drilled[rng.integers(len(drilled))]
            half = pad.size_wh / 2 + 4.5
            if not fits(xyxy := np.hstack([pad.centre - half, pad.centre + half])):
                return None
            undrilled.append(pad)
            return xyxy
        edge = copper.random_edge(rng)
        if edge is None:
            return None
        if large and not boxes and label in ("spurious_copper", "open_circuit"):
            mark = _large(rng, copper, edge, adds=label == "spurious_copper")
        elif (mark := _MARKS[label](rng, copper, edge)) and copper.hides(mark.points):
            return None
        if mark is None:
            return None
        reach = mark.margin + mark.width / 2
        xyxy = np.hstack([mark.points.min(axis=0) - reach, mark.points.max(axis=0) + reach])
        if not fits(xyxy):
            return None
        _draw(mask, mark)
        return xyxy

    wanted = rng.choice(list(classes), count * 4).tolist()
    if large:
        wanted = [*rng.permutation(["spurious_copper", "open_circuit"]).tolist(), *wanted]
    for label in (name for name in wanted if name in classes):
        xyxy = next((box for _ in range(_TRIES) if (box := place(label)) is not None), None)
        if xyxy is not None:
            boxes = Boxes.join([boxes, Boxes.of(xyxy, [label])])
        if len(boxes) == count:
            break
    return Damage(mask, tuple(undrilled), boxes)


def _draw(mask: Mask, mark: _Mark) -> None:
    value = 255 if mark.adds else 0
    if mark.width:
        stroke(mask, mark.points, mark.width, value)
    else:
        fill(mask, mark.points, value)
