"""LabelMe and the tools that share its format: one JSON file an image."""

import math
from collections.abc import Iterator

from boards.formats.entries import Entry, Format, Mark, ParseError, Point, around, bounds
from boards.formats.parsing.documents import listed, name_of, record
from boards.formats.parsing.text import number, stated_size
from boards.formats.readers.label_file import LabelFile, LabelReader
from boards.formats.readers.qualifiers import qualified
from boards.formats.readers.sidecars import own_names, sidecar_split


def read(labels: LabelFile) -> Iterator[Entry]:
    """The one entry of this file. The flags that are ticked on the image are its tags."""
    document, file = labels.fields, labels.name
    flags = document.get("flags")
    yield Entry(
        Format.LABELME,
        file,
        images=(*own_names(file), name_of(document.get("imagepath"))),
        marks=_marks(document["shapes"]),
        stated_wh=stated_size(document.get("imagewidth"), document.get("imageheight")),
        split=sidecar_split(file),
        embedded=name_of(document.get("imagedata")),
        tags=tuple(name for name in flags if flags[name]) if isinstance(flags, dict) else (),
    )


def read_points(value: object, where: str) -> list[Point]:
    points = [listed(point, "a point", where) for point in listed(value, "points", where)]
    if any(len(point) != 2 for point in points):
        raise ParseError("each point should be x and y", where)
    return [(number(x, "x", where), number(y, "y", where)) for x, y in points]


def _marks(shapes: object) -> Iterator[Mark]:
    for index, value in enumerate(listed(shapes, "shapes")):
        where = f"shapes[{index}]"
        shape = record(value, "a shape", where)
        points = read_points(shape.get("points"), where)
        corners = bounds(points, where)
        if name_of(shape.get("shape_type")).lower() == "circle":
            if len(points) != 2:
                raise ParseError("a circle should have its centre and one point of its rim", where)
            diameter = 2 * math.dist(*points)
            corners = around(points[0], diameter, diameter)
        flags = shape.get("flags")
        fields = shape | record(flags, "") if isinstance(flags, dict) else shape
        mark = Mark(name_of(shape.get("label")), corners, where)
        yield qualified(mark, fields, turns=len(points) == 2)


READER = LabelReader(Format.LABELME, (".json",), lambda file: "shapes" in file.fields, read)
