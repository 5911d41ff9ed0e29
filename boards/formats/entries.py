"""What every reader yields: one entry an image, just as its label file states it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

Point = tuple[float, float]
Corners = tuple[float, float, float, float]


class Format(StrEnum):
    """Where several formats label one image, the earlier here is used."""

    COCO = "coco"
    CVAT = "cvat"
    VOC = "voc"
    LABEL_STUDIO = "label-studio"
    LABELME = "labelme"
    DEEPPCB = "deeppcb"
    YOLO = "yolo"
    CSV = "csv"


class Fault(Exception):
    """Something in a label file cannot be used. Whoever catches it knows the file."""

    def __init__(self, cause: str, where: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.where = where

    def at(self, file: str, where: str = "") -> str:
        where = self.where or where
        return f"{file}, {where}: {self.cause}" if where else f"{file}: {self.cause}"


@dataclass(frozen=True, slots=True)
class Mark:
    """One box. `where` is its place in the file, such as "line 3"."""

    label: str
    xyxy: Corners
    where: str
    relative: bool = False
    """Whether the corners are shares of the image's sides rather than pixels."""


@dataclass(frozen=True, slots=True)
class Entry:
    format: Format
    file: str
    """The label file, as `Tree` names it."""
    images: tuple[str, ...]
    """What the file calls its image, most trusted first."""
    marks: Iterable[Mark]
    """Lazy, so that a `Fault` among them costs this image only, not the whole file."""
    where: str = ""
    stated_wh: tuple[int, int] | None = None
    split: str = ""
    embedded: str = ""
    """The image itself in base64, where the label file holds it."""


@dataclass
class Findings:
    """What readers learn beside the entries."""

    classes: dict[str, None] = field(default_factory=dict)
    """Declared class names, in order."""
    losses: list[str] = field(default_factory=list)
    """Problems that cost an image or a box."""
    notes: list[str] = field(default_factory=list)
    """Problems that were mended."""

    def declare(self, names: Iterable[str]) -> None:
        self.classes.update(dict.fromkeys(names))


def bounds(points: Sequence[Point], where: str) -> Corners:
    if not points:
        raise Fault("the shape has no points", where)
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def pairs(values: Sequence[float], where: str) -> list[Point]:
    if len(values) % 2:
        raise Fault(f"{len(values)} numbers do not make pairs of x and y", where)
    return list(zip(values[::2], values[1::2], strict=True))


def around(centre: Point, width: float, height: float, degrees: float = 0) -> Corners:
    """The bounding box of a rectangle turned about its centre."""
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    half_x, half_y = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return centre[0] - half_x, centre[1] - half_y, centre[0] + half_x, centre[1] + half_y


def around_ellipse(centre: Point, radius_x: float, radius_y: float, degrees: float) -> Corners:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    half_x = math.hypot(radius_x * cos, radius_y * sin)
    half_y = math.hypot(radius_x * sin, radius_y * cos)
    return around(centre, 2 * half_x, 2 * half_y)
