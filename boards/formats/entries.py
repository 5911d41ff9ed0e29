"""What every reader yields: one entry an image, just as its label file states it."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

Point = tuple[float, float]
Corners = tuple[float, float, float, float]


class Format(StrEnum):
    """Names of formats that more than their reader refers to. A reader's name may be any text."""

    COCO = "coco"
    CVAT = "cvat"
    VOC = "voc"
    LABEL_STUDIO = "label-studio"
    LABELME = "labelme"
    DEEPPCB = "deeppcb"
    YOLO = "yolo"
    CSV = "csv"


class Purpose(StrEnum):
    """What boards are read for. It decides which of a set's own splits are used by default."""

    TRAINING = "training"
    """Leaves out `val` and `test`."""
    SITE_DATA = "site data"
    """For a station or a site, which draws validation boards of its own. Leaves out `test`."""
    SCORING = "scoring"
    """Takes `test`, or else `val`."""


class ParseError(Exception):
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
    degrees: float = 0
    """How far the box is turned about its centre."""
    deleted: bool = False
    predicted: bool = False
    """Whether the file shows that a model drew it."""
    caveats: tuple[str, ...] = ()
    """What the user should know. Each completes the sentence "Boxes like this one ..."."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One image's labels."""

    format: str
    file: str
    """The label file, as `FileTree` names it."""
    images: tuple[str, ...]
    """What the file calls its image, most trusted first."""
    marks: Iterable[Mark]
    """Lazy, so that a `ParseError` among them costs this image only, not the whole file."""
    where: str = ""
    stated_wh: tuple[int, int] | None = None
    split: str = ""
    embedded: str = ""
    """The image itself in base64, where the label file holds it."""
    tags: tuple[str, ...] = ()
    """What the labeller said of the whole image, such as `short` or `OK`."""
    submitted: bool = False
    """Whether the file shows that a person finished this image."""
    found: str = ""
    """The image as `FileTree` names it, where the reader has found it already."""


@dataclass
class ReadReport:
    """What readers learn beside the entries."""

    classes: dict[str, None] = field(default_factory=dict)
    """Declared class names, in order."""
    losses: list[str] = field(default_factory=list)
    """Problems that cost an image or a box."""
    notes: list[str] = field(default_factory=list)
    """Problems that were mended."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why a listed file is not used."""
    unlisted: dict[str, str] = field(default_factory=dict)
    """Files and folders that are not looked into, each with the reason."""
    parts_of: dict[str, list[str]] = field(default_factory=dict)
    """For an image whose labels are spread over several files, those files."""
    unused_marks: Counter[str] = field(default_factory=Counter)

    def declare(self, names: Iterable[str]) -> None:
        self.classes.update(dict.fromkeys(names))


def refused(cause: str, where: str = "") -> Iterator[Mark]:
    """Marks that raise `ParseError` when they are read.

    The image is then left out for that cause, where with no entry it could pass for unlabelled.
    """
    raise ParseError(cause, where)
    yield


def bounds(points: Sequence[Point], where: str) -> Corners:
    """The bounding box of a shape's points."""
    if not points:
        raise ParseError("the shape has no points", where)
    if len(set(points)) == 1:
        raise ParseError("a single point cannot become a box; draw a box around it", where)
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def pairs(values: Sequence[float], where: str) -> list[Point]:
    """Points from a flat list of x and y."""
    if len(values) % 2:
        raise ParseError(f"{len(values)} numbers do not make pairs of x and y", where)
    return list(zip(values[::2], values[1::2], strict=True))


def around(centre: Point, width: float, height: float, degrees: float = 0) -> Corners:
    """The bounding box of a rectangle turned about its centre."""
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    half_x, half_y = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return centre[0] - half_x, centre[1] - half_y, centre[0] + half_x, centre[1] + half_y


def around_ellipse(centre: Point, radius_x: float, radius_y: float, degrees: float) -> Corners:
    """The bounding box of an ellipse turned about its centre."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    half_x = math.hypot(radius_x * cos, radius_y * sin)
    half_y = math.hypot(radius_x * sin, radius_y * cos)
    return around(centre, 2 * half_x, 2 * half_y)
