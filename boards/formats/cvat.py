"""CVAT's own XML, for images and for video."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from boards.formats import names
from boards.formats.documents import Element
from boards.formats.entries import (
    Corners,
    Entry,
    Fault,
    Findings,
    Format,
    Mark,
    around,
    around_ellipse,
    bounds,
    pairs,
)
from boards.formats.text import number, stated_size


def read(root: Element, file: str, findings: Findings) -> Iterator[Entry]:
    meta = root.first("meta")
    described = list(meta.descendants()) if meta else []
    findings.declare(label.value("name") for label in described if label.tag == "label")
    split = names.split_of_file(file)
    for image in root.all("image"):
        # A tag describes the whole image, and has no place on it.
        shapes = [(shape.value("label"), shape) for shape in image.children if shape.tag != "tag"]
        yield Entry(
            Format.CVAT,
            file,
            images=(image.value("name"),),
            marks=_marks(shapes),
            where=image.where,
            stated_wh=stated_size(image.value("width"), image.value("height")),
            split=names.split_named(image.value("subset")) or split,
        )
    video = next((size for size in described if size.tag == "original_size"), root)
    size = stated_size(video.value("width"), video.value("height"))
    for frame, shapes in _frames(root).items():
        yield Entry(Format.CVAT, file, (f"frame_{frame:0>6}",), _marks(shapes), "", size)


def _frames(root: Element) -> dict[str, list[tuple[str, Element]]]:
    frames = defaultdict(list)
    for track in root.all("track"):
        for shape in track.children:
            if shape.value("outside") != "1":
                frames[shape.value("frame")].append((track.value("label"), shape))
    return frames


def _marks(shapes: Iterable[tuple[str, Element]]) -> Iterator[Mark]:
    for label, shape in shapes:
        yield Mark(label, _corners(shape), shape.where)


def _corners(shape: Element) -> Corners:
    degrees = number(shape.value("rotation") or 0, "rotation", shape.where)
    match shape.tag:
        case "box":
            left, top, right, bottom = shape.numbers("xtl", "ytl", "xbr", "ybr")
            centre = (left + right) / 2, (top + bottom) / 2
            return around(centre, abs(right - left), abs(bottom - top), degrees)
        case "ellipse":
            x, y, radius_x, radius_y = shape.numbers("cx", "cy", "rx", "ry")
            return around_ellipse((x, y), radius_x, radius_y, degrees)
        case "mask":
            left, top, width, height = shape.numbers("left", "top", "width", "height")
            return left, top, left + width, top + height
        case "polygon" | "polyline" | "points":
            points = [point.split(",") for point in shape.value("points").split(";") if point]
            if any(len(point) != 2 for point in points):
                raise Fault("points should look like x,y;x,y", shape.where)
            values = [number(cell, "a point", shape.where) for point in points for cell in point]
            return bounds(pairs(values, shape.where), shape.where)
    raise Fault(f"a <{shape.tag}> cannot become a box", shape.where)
