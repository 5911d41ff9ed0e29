"""COCO: one JSON file with lists of images, categories and annotations."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from boards.formats import names
from boards.formats.entries import Entry, Format, Mark, ParseError, around, bounds, pairs
from boards.formats.parsing.documents import listed, name_of, record
from boards.formats.parsing.text import number, stated_size
from boards.formats.readers.label_file import LabelFile, LabelReader
from boards.formats.readers.qualifiers import qualified
from boards.formats.readers.unread import refuse_if_known

Annotation = tuple[str, dict[str, Any]]

_CONVENTION_KEYS = ("bbox_mode", "bbox_format", "box_format")
# Detectron2's BoxMode, by number and by name, and the names that other tools use.
_CONVENTIONS = {
    **dict.fromkeys(("", "1", "xywh", "xywh_abs", "coco"), ("xywh", False)),
    **dict.fromkeys(("0", "xyxy", "xyxy_abs", "pascal_voc"), ("xyxy", False)),
    **dict.fromkeys(("2", "xyxy_rel"), ("xyxy", True)),
    **dict.fromkeys(("3", "xywh_rel"), ("xywh", True)),
    **dict.fromkeys(("4", "xywha_abs"), ("cxcywha", False)),
    "cxcywh": ("cxcywh", False),
}


def recognises(file: LabelFile) -> bool:
    """Whether it has COCO's keys, and not the `data` or `shapes` of Label Studio or LabelMe."""
    keys = file.fields.keys()
    return bool(keys & {"images", "annotations"}) and not keys & {"data", "shapes"}


def read(labels: LabelFile) -> Iterator[Entry]:
    """An entry for each image. One with no annotation has no marks."""
    document, file, tree = labels.fields, labels.name, labels.tree
    if "images" not in document:
        refuse_if_known(file, labels.text)
    convention = {key: document[key] for key in _CONVENTION_KEYS if key in document}
    categories = _categories(document)
    images = [record(image, "an image") for image in listed(document.get("images"), "images")]
    uses = Counter(name_of(image.get("id")) for image in images)
    by_image: dict[str, list[Annotation]] = defaultdict(list)
    for index, value in enumerate(listed(document.get("annotations"), "annotations")):
        where = f"annotations[{index}]"
        annotation = convention | record(value, "an annotation", where)
        image_id = name_of(annotation.get("image_id"))
        if not image_id:
            # Its image would otherwise pass for a clean board.
            raise ParseError("image_id is missing", where)
        if image_id not in uses:
            cause = f"no image has the id {image_id}; the box is left out"
            tree.report.losses.append(f"{tree.show(file)}, {where}: {cause}")
        by_image[image_id].append((where, annotation))
    tree.report.declare(categories.values())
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
            tags=_tags(image),
        )


def _categories(document: dict[str, Any]) -> dict[str, str]:
    categories: dict[str, str] = {}
    for index, value in enumerate(listed(document.get("categories"), "categories")):
        where = f"categories[{index}]"
        category = record(value, "a category", where)
        key, name = name_of(category.get("id")), name_of(category.get("name"))
        if categories.setdefault(key, name) != name:
            raise ParseError(f"the id {key} is both {categories[key]!r} and {name!r}", where)
    return categories


def _marks(
    annotations: list[Annotation], categories: dict[str, str], own_id: bool
) -> Iterator[Mark]:
    if not own_id:
        raise ParseError("the image has no id of its own, so its boxes cannot be told")
    for where, annotation in annotations:
        category = name_of(annotation.get("category_id"))
        if category not in categories:
            raise ParseError(f"no category has the id {category or '(none)'}", where)
        extras = annotation.get("attributes")  # CVAT keeps a box's angle here.
        fields = annotation | record(extras, "") if isinstance(extras, dict) else annotation
        yield qualified(_mark(categories[category], annotation, where), fields)


def _tags(image: dict[str, Any]) -> tuple[str, ...]:
    """Roboflow keeps an image's tags in `extra`."""
    extra = image.get("extra")
    lists = image.get("tags"), extra.get("user_tags") if isinstance(extra, dict) else None
    return tuple(name_of(tag) for tags in lists if isinstance(tags, list) for tag in tags)


def _mark(label: str, annotation: dict[str, Any], where: str) -> Mark:
    if not annotation.get("bbox") and isinstance(annotation.get("segmentation"), list):
        values = [
            number(value, "a point", where)
            for polygon in annotation["segmentation"]
            for value in listed(polygon, "a polygon", where)
        ]
        return Mark(label, bounds(pairs(values, where), where), where)
    stated = next((name_of(annotation[key]) for key in _CONVENTION_KEYS if key in annotation), "")
    if (convention := stated.lower().removeprefix("boxmode.")) not in _CONVENTIONS:
        raise ParseError(f"the box convention {stated[:40]!r} is unknown; use xywh", where)
    layout, relative = _CONVENTIONS[convention]
    box = [number(value, "bbox", where) for value in listed(annotation.get("bbox"), "bbox", where)]
    if len(box) != 4 + (layout == "cxcywha"):
        raise ParseError(f"bbox should be x, y, width and height, not {len(box)} values", where)
    x, y, third, fourth = box[:4]
    if layout.startswith("cxcy"):
        return Mark(label, around((x, y), third, fourth, *box[4:]), where)
    if layout == "xyxy":
        return Mark(label, (x, y, third, fourth), where, relative)
    as_corners = (third - x) * (fourth - y) if third > x and fourth > y else None
    if not stated and as_corners and annotation.get("area") == as_corners != third * fourth:
        raise ParseError("by its area, bbox holds two corners, not x, y, width and height", where)
    return Mark(label, (x, y, x + third, y + fourth), where, relative)


READER = LabelReader(Format.COCO, (".json",), recognises, read)
