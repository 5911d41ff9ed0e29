"""Pascal VOC: one XML file an image, as labelImg and HRIPCB write it."""

import math
from collections.abc import Iterator

from boards.formats.documents import Element
from boards.formats.entries import Corners, Entry, Fault, Format, Mark, around, bounds, pairs
from boards.formats.sidecars import own_names, sidecar_split
from boards.formats.text import number, stated_size


def read(root: Element, file: str) -> Entry:
    size = root.first("size") or root
    return Entry(
        Format.VOC,
        file,
        # People rename a file together with its image, and <filename> keeps the old name.
        images=(*own_names(file), root.value("filename"), root.value("path")),
        marks=_marks(root),
        stated_wh=stated_size(size.value("width"), size.value("height")),
        split=sidecar_split(file),
    )


def _marks(root: Element) -> Iterator[Mark]:
    for element in root.descendants():
        if element.tag == "object":
            yield Mark(element.value("name"), _corners(element), element.where)


def _corners(shape: Element) -> Corners:
    if box := shape.first("bndbox"):
        left, top, right, bottom = box.numbers("xmin", "ymin", "xmax", "ymax")
        return left, top, right, bottom
    if turned := shape.first("robndbox"):
        x, y, width, height, radians = turned.numbers("cx", "cy", "w", "h", "angle")
        return around((x, y), width, height, math.degrees(radians))
    if polygon := shape.first("polygon"):
        values = [
            number(element.text.strip(), element.tag, element.where)
            for element in polygon.descendants()
            if element.tag.rstrip("0123456789") in ("x", "y")
        ]
        return bounds(pairs(values, polygon.where), polygon.where)
    raise Fault("the object has no <bndbox>", shape.where)
