"""COCO: one JSON file with lists of images, categories and annotations."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from boards.formats import names
from boards.formats.documents import listed, name_of, record
from boards.formats.entries import Corners, Entry, Fault, Format, Mark, around, bounds, pairs
from boards.formats.text import number, stated_size
from boards.formats.tree import Tree

Annotation = tuple[str, dict[str, Any]]


def read(document: dict[str, Any], file: str, tree: Tree) -> Iterator[Entry]:
    categories = _categories(document)
    images = [record(image, "an image") for image in listed(document.get("images"), "images")]
    uses = Counter(name_of(image.get("id")) for image in images)
    by_image: dict[str, list[Annotation]] = defaultdict(list)
    for index, value in enumerate(listed(document.get("annotations"), "annotations")):
        where = f"annotations[{index}]"
        annotation = record(value, "an annotation", where)
        image_id = name_of(annotation.get("image_id"))
        if not image_id:
            # Its image would otherwise pass for a clean board.
            raise Fault("image_id is missing", where)
        if image_id not in uses:
            cause = f"no image has the id {image_id}; the box is left out"
            tree.findings.losses.append(f"{tree.show(file)}, {where}: {cause}")
        by_image[image_id].append((where, annotation))
    tree.findings.declare(categories.values())
    split = names.split_of_file(file)
    for index, image in enumerate(images):
        image_id = name_of(image.get("id"))
        yield Entry(
            Format.COCO,
            file,
            images=(name_of(image.get("file_name")), name_of(image.get("path"))),
            marks=_marks(by_image[image_id], categories, bool(image_id) and uses[image_id] == 1),
            where=f"images[{index}]",
            stated_wh=stated_size(image.get("width"), image.get("height")),
            split=split,
        )


def _categories(document: dict[str, Any]) -> dict[str, str]:
    categories: dict[str, str] = {}
    for index, value in enumerate(listed(document.get("categories"), "categories")):
        where = f"categories[{index}]"
        category = record(value, "a category", where)
        key, name = name_of(category.get("id")), name_of(category.get("name"))
        if categories.setdefault(key, name) != name:
            raise Fault(f"the id {key} is both {categories[key]!r} and {name!r}", where)
    return categories


def _marks(
    annotations: list[Annotation], categories: dict[str, str], own_id: bool
) -> Iterator[Mark]:
    if not own_id:
        raise Fault("the image has no id of its own, so its boxes cannot be told")
    for where, annotation in annotations:
        category = name_of(annotation.get("category_id"))
        if category not in categories:
            raise Fault(f"no category has the id {category or '(none)'}", where)
        yield Mark(categories[category], _corners(annotation, where), where)


def _corners(annotation: dict[str, Any], where: str) -> Corners:
    if not annotation.get("bbox") and isinstance(annotation.get("segmentation"), list):
        values = [
            number(value, "a point", where)
            for polygon in annotation["segmentation"]
            for value in listed(polygon, "a polygon", where)
        ]
        return bounds(pairs(values, where), where)
    box = listed(annotation.get("bbox"), "bbox", where)
    if len(box) != 4:
        raise Fault(f"bbox should be x, y, width and height, not {len(box)} values", where)
    x, y, width, height = (number(value, "bbox", where) for value in box)
    extras = annotation.get("attributes")  # CVAT keeps a box's angle here.
    degrees = extras.get("rotation") if isinstance(extras, dict) else None
    centre = x + width / 2, y + height / 2
    return around(centre, abs(width), abs(height), number(degrees or 0, "rotation", where))
