"""Pascal VOC: one XML file an image, as labelImg and HRIPCB write it."""

import math
import re
from collections.abc import Iterator

from boards.formats.entries import Corners, Entry, Format, Mark, ParseError, around, bounds, pairs
from boards.formats.parsing.documents import Element
from boards.formats.parsing.text import number, stated_size
from boards.formats.readers.label_file import LabelFile, LabelReader
from boards.formats.readers.qualifiers import is_set, qualified
from boards.formats.readers.sidecars import own_names, sidecar_split


def recognises(file: LabelFile) -> bool:
    """Whether it has VOC's root or objects. LabelMe's web tool writes those too."""
    return file.xml.tag == "annotation" or file.xml.has("object")


def read(labels: LabelFile) -> Iterator[Entry]:
    """The one entry of this file."""
    root, file = labels.xml, labels.name
    size = next(root.iterchildren("size"), root)
    yield Entry(
        Format.VOC,
        file,
        # People rename a file together with its image, and <filename> keeps the old name.
        images=(*own_names(file), root.value("filename"), root.value("path")),
        marks=_marks(root),
        stated_wh=stated_size(size.value("width"), size.value("height")),
        split=sidecar_split(file),
        submitted=root.value("verified").lower() == "yes",
    )


def _marks(root: Element) -> Iterator[Mark]:
    objects = list(_objects(root))
    for element in objects:
        boxes, fields = element.findall("bndbox"), _fields(element)
        for corners in list(map(_box, boxes)) or [_outline(element)]:
            mark = Mark(element.value("name"), corners, element.where)
            yield qualified(mark, fields, turns=not element.has("robndbox"))
    if not len(root):
        raise ParseError("the file describes no image", root.where)
    if not objects and is_set(root.value("segmented")):
        raise ParseError("it has no object, but says that its marks are in a mask", root.where)


def _objects(parent: Element) -> Iterator[Element]:
    for child in parent:
        if child.tag == "object":
            yield from child.iter("object")
        elif child.tag in ("bndbox", "robndbox", "polygon", "xmin"):
            raise ParseError(f"a <{child.tag}> belongs to no <object>", child.where)
        elif len(child):
            yield from _objects(child)


def _fields(shape: Element) -> dict[str, str]:
    """CVAT writes a box's angle among its <attributes>: as elements, or for LabelMe as text."""
    fields: dict[str, str] = {}
    for parent in (shape, *shape.findall("bndbox")):
        fields |= {str(child.tag): child.text or "" for child in parent}
    for extras in shape.iterchildren("attributes"):
        fields |= dict(re.findall(r"(\w+)=([^,]*)", (extras.text or "").lower()))
        fields |= {one.value("name").lower(): one.value("value") for one in extras}
    return fields


def _box(box: Element) -> Corners:
    left, top, right, bottom = box.numbers("xmin", "ymin", "xmax", "ymax")
    return left, top, right, bottom


def _outline(shape: Element) -> Corners:
    if (box := shape.find("segm/box")) is not None:
        return _box(box)
    if (turned := shape.find("robndbox")) is not None:
        x, y, width, height, radians = turned.numbers("cx", "cy", "w", "h", "angle")
        return around((x, y), width, height, math.degrees(radians))
    if (polygon := shape.find("polygon")) is not None:
        values = [
            number((element.text or "").strip(), str(element.tag), element.where)
            for element in polygon.iter()
            if str(element.tag).rstrip("0123456789") in ("x", "y")
        ]
        return bounds(pairs(values, polygon.where), polygon.where)
    raise ParseError("the object has no <bndbox>", shape.where)


READER = LabelReader(Format.VOC, (".xml",), recognises, read)
