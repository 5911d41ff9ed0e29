"""CVAT's own XML, for images and for video."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from boards.formats import names
from boards.formats.entries import (
    Corners,
    Entry,
    Format,
    Mark,
    ParseError,
    around,
    around_ellipse,
    bounds,
    pairs,
)
from boards.formats.parsing.documents import Element
from boards.formats.parsing.text import number, stated_size
from boards.formats.readers.label_file import LabelFile, LabelReader
from boards.formats.readers.qualifiers import qualified
from boards.formats.verdict_words import usual_meaning


def recognises(file: LabelFile) -> bool:
    """Whether the root is <annotations>, with none of the <object>s of Pascal VOC in it."""
    return file.xml.tag == "annotations" and not file.xml.has("object")


def read(labels: LabelFile) -> Iterator[Entry]:
    """An entry for each image, and for each frame of a video that a track passes through."""
    root, file, report = labels.xml, labels.name, labels.tree.report
    labels_of_boxes = (one for one in root.iterfind("meta//label") if one.value("type") != "tag")
    report.declare(label.value("name") for label in labels_of_boxes)
    split = names.split_of_file(file)
    for image in root.findall("image"):
        shapes = [(shape.value("label"), shape) for shape in image if shape.tag != "tag"]
        yield Entry(
            Format.CVAT,
            file,
            images=(image.value("name"),),
            marks=_marks(shapes),
            where=image.where,
            stated_wh=stated_size(image.value("width"), image.value("height")),
            split=names.split_named(image.value("subset")) or split,
            tags=tuple(word for tag in image.findall("tag") for word in _tag_words(tag)),
        )
    video = next(root.iterfind("meta//original_size"), root)
    size = stated_size(video.value("width"), video.value("height"))
    for frame, shapes in _frames(root).items():
        yield Entry(Format.CVAT, file, (f"frame_{frame:0>6}",), _marks(shapes), "", size)


def _tag_words(tag: Element) -> list[str]:
    """A tag such as `verdict` may have its meaning in an attribute."""
    values = [(attribute.text or "").strip() for attribute in tag.findall("attribute")]
    return [tag.value("label"), *(value for value in values if usual_meaning(value) != "other")]


def _frames(root: Element) -> dict[str, list[tuple[str, Element]]]:
    frames = defaultdict(list)
    for track in root.findall("track"):
        for shape in track:
            if shape.value("outside") != "1":
                shape.set("source", shape.value("source") or track.value("source"))
                frames[shape.value("frame")].append((track.value("label"), shape))
    return frames


def _marks(shapes: Iterable[tuple[str, Element]]) -> Iterator[Mark]:
    for label, shape in shapes:
        fields = {one.value("name").lower(): one.text or "" for one in shape.findall("attribute")}
        mark = Mark(label, _corners(shape), shape.where)
        mark = qualified(mark, fields | dict(shape.attrib), turns=False)
        # CVAT calls a model's shape `auto`, and `semi-auto` once a person has edited it.
        if (source := shape.value("source")) in ("auto", "semi-auto", "manual"):
            mark = replace(mark, predicted=source == "auto")
        yield mark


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
                raise ParseError("points should look like x,y;x,y", shape.where)
            values = [number(cell, "a point", shape.where) for point in points for cell in point]
            return bounds(pairs(values, shape.where), shape.where)
    raise ParseError(f"a <{shape.tag!s}> cannot become a box", shape.where)


READER = LabelReader(Format.CVAT, (".xml",), recognises, read)
