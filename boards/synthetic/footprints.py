"""Pads, grouped as the parts that they are for."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from boards.synthetic.shapes import Point, disc, fill, rectangle, stroke

PadShape = Literal["round", "oval", "square"]


@dataclass(frozen=True, eq=False)
class Pad:
    centre: Point
    size_wh: Point
    shape: PadShape
    drill: float = 0
    """The hole's radius; 0 for a surface-mount pad."""
    heading: int = 0
    """The way its trace leaves, in eighths of a turn."""

    def draw(self, mask: NDArray[Any], value: int = 255, grow: float = 0) -> None:
        size = self.size_wh + 2 * grow
        if self.shape == "square":
            fill(mask, rectangle(self.centre, size), value)
        elif self.shape == "oval":
            reach = (size - size.min()) / 2
            stroke(mask, [self.centre - reach, self.centre + reach], size.min(), value)
        else:
            disc(mask, self.centre, size.min() / 2, value)


@dataclass(frozen=True, eq=False)
class Footprint:
    kind: str
    pads: tuple[Pad, ...]

    @property
    def bounds(self) -> tuple[Point, Point]:
        centres = np.array([pad.centre for pad in self.pads])
        half = self.pads[0].size_wh / 2
        return centres.min(axis=0) - half, centres.max(axis=0) + half


def random_footprint(rng: np.random.Generator, origin: Point, unit: float) -> Footprint:
    """A part at `origin`. `unit` is the design's usual pad diameter."""
    kind = str(
        rng.choice(
            ["header", "dip", "axial", "single", "soic", "chip", "mounting"],
            p=[0.22, 0.12, 0.2, 0.2, 0.08, 0.14, 0.04],
        )
    )
    diameter = unit * rng.uniform(0.8, 1.25)
    shapes: list[PadShape] = ["round", "round", "round", "oval", "square"]
    shape = shapes[rng.integers(len(shapes))]
    size = np.array([diameter, diameter * (1.45 if shape == "oval" else 1)])
    drill, pitch = diameter * rng.uniform(0.15, 0.27), diameter * rng.uniform(1.2, 1.7)
    count, rows, row_gap = int(rng.integers(2, 9)), 1, unit * rng.uniform(2.5, 5)
    if kind == "header" and rng.random() < 0.25:
        rows, row_gap = 2, size[1] * 1.3
    elif kind == "dip":
        rows, count = 2, count + 1
    elif kind == "axial":
        rows, count = 2, 1
    elif kind == "single":
        count = 1
    elif kind == "mounting":
        count, shape, size = 1, "round", np.full(2, diameter * rng.uniform(1.6, 2.8))
        drill = size[0] * rng.uniform(0.1, 0.36)
    elif kind == "soic":
        rows, count, shape, drill = 2, count + 3, "square", 0
        size, pitch = np.array([0.35, 1.1]) * diameter, diameter * 0.68
    elif kind == "chip":
        rows, count, shape, drill = 2, 1, "square", 0
        size, row_gap = np.array([0.9, 0.75]) * diameter, diameter * rng.uniform(1.2, 1.9)
    order = [1, 0] if rng.random() < 0.5 else [0, 1]
    outward = (6, 2) if order == [0, 1] else (4, 0)
    flip = int(rng.integers(2)) if rows == 1 else 0
    pads = tuple(
        Pad(
            origin + np.array([column * pitch, row * row_gap])[order],
            size[order],
            "square" if kind in ("header", "dip") and row == column == 0 else shape,
            drill,
            outward[row + flip],
        )
        for row in range(rows)
        for column in range(count)
    )
    return Footprint(kind, pads)
