"""Writing the label files of each format.

Each format says that its clean boards were reviewed, or they could later pass for unopened ones.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import yaml

from boards.dataset import Item
from boards.formats.entries import Format

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class OutputImage:
    """An item with the file name and the one split that it gets."""

    item: Item
    stem: str
    suffix: str
    split: str
    converted: bool
    """Whether it is written as an upright PNG: it has a rare format, or EXIF data turns it."""

    @property
    def file_name(self) -> str:
        return self.stem + self.suffix

    def rows(self) -> Iterator[tuple[str, list[float]]]:
        boxes = self.item.sample.boxes
        return zip(boxes.labels, boxes.xyxy.tolist(), strict=True)


def with_folder(path: Path) -> Path:
    """The path, once its folder exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _write_yolo(placed: Sequence[OutputImage], classes: Sequence[str], folder: Path) -> None:
    numbers = {name: number for number, name in enumerate(classes)}
    for one in placed:
        width, height = one.item.size_wh
        lines = []
        for label, (left, top, right, bottom) in one.rows():
            x, y = (left + right) / 2 / width, (top + bottom) / 2 / height
            shares = x, y, (right - left) / width, (bottom - top) / height
            lines.append(f"{numbers[label]} {' '.join(f'{share:.7f}' for share in shares)}\n")
        with_folder(folder / "labels" / one.split / f"{one.stem}.txt").write_text("".join(lines))
    present = [split for split in SPLITS if any(one.split == split for one in placed)]
    places = {"train": present[0], "val": "val" if "val" in present else present[-1]}
    places |= {split: split for split in present if split not in places.values()}
    settings: dict[str, object] = {key: f"images/{split}" for key, split in places.items()}
    settings["names"] = dict(enumerate(classes))
    settings["reviewed"] = True
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    (folder / "data.yaml").write_text(text, encoding="utf-8")


def _write_coco(placed: Sequence[OutputImage], classes: Sequence[str], folder: Path) -> None:
    numbers = {name: number for number, name in enumerate(classes, 1)}
    for split in {one.split for one in placed}:
        images: list[dict[str, object]] = []
        annotations: list[dict[str, object]] = []
        for image_id, one in enumerate((one for one in placed if one.split == split), 1):
            width, height = one.item.size_wh
            images.append(
                {"id": image_id, "file_name": one.file_name, "width": width, "height": height}
                | ({} if one.item.sample.boxes else {"tags": ["reviewed"]})
            )
            for label, (left, top, right, bottom) in one.rows():
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": image_id,
                        "category_id": numbers[label],
                        "bbox": [round(v, 2) for v in (left, top, right - left, bottom - top)],
                        "area": round((right - left) * (bottom - top), 2),
                        "segmentation": [],
                        "iscrowd": 0,
                    }
                )
        document = {
            "info": {"description": "Written by fedaoi"},
            "licenses": [],
            "categories": [{"id": number, "name": name} for name, number in numbers.items()],
            "images": images,
            "annotations": annotations,
        }
        name = f"instances_{split}.json" if split else "instances.json"
        with_folder(folder / "annotations" / name).write_text(json.dumps(document))


def _write_voc(placed: Sequence[OutputImage], _classes: Sequence[str], folder: Path) -> None:
    lists = defaultdict(list)
    for one in placed:
        root = ElementTree.Element(
            "annotation", {} if one.item.sample.boxes else {"verified": "yes"}
        )
        _add(root, folder="JPEGImages", filename=one.file_name)
        width, height = one.item.size_wh
        _add(ElementTree.SubElement(root, "size"), width=width, height=height, depth=3)
        for label, box in one.rows():
            shape = ElementTree.SubElement(root, "object")
            _add(shape, name=label, pose="Unspecified", truncated=0, difficult=0)
            left, top, right, bottom = (f"{side:.2f}".removesuffix(".00") for side in box)
            corners = ElementTree.SubElement(shape, "bndbox")
            _add(corners, xmin=left, ymin=top, xmax=right, ymax=bottom)
        ElementTree.indent(root)
        path = with_folder(folder / "Annotations" / f"{one.stem}.xml")
        ElementTree.ElementTree(root).write(path, encoding="utf-8")
        lists[one.split].append(f"{one.stem}\n")
    for split, lines in lists.items():
        path = with_folder(folder / "ImageSets" / "Main" / f"{split or 'default'}.txt")
        path.write_text("".join(lines), encoding="utf-8")


def _write_cvat(placed: Sequence[OutputImage], classes: Sequence[str], folder: Path) -> None:
    root = ElementTree.Element("annotations")
    _add(root, version="1.1")
    task = ElementTree.SubElement(ElementTree.SubElement(root, "meta"), "task")
    _add(task, size=len(placed), mode="annotation")
    labels = ElementTree.SubElement(task, "labels")
    for name in classes:
        _add(ElementTree.SubElement(labels, "label"), name=name, type="rectangle")
    if not all(one.item.sample.boxes for one in placed):
        _add(ElementTree.SubElement(labels, "label"), name="reviewed", type="tag")
    for number, one in enumerate(placed):
        width, height = map(str, one.item.size_wh)
        about = {"id": str(number), "name": one.file_name, "width": width, "height": height}
        image = ElementTree.SubElement(root, "image", about, subset=one.split or "default")
        for label, box in one.rows():
            sides = (f"{side:.2f}" for side in box)
            corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), sides, strict=True))
            ElementTree.SubElement(image, "box", corners, label=label, occluded="0", z_order="0")
        if not one.item.sample.boxes:
            ElementTree.SubElement(image, "tag", label="reviewed")
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(folder / "annotations.xml", "utf-8", xml_declaration=True)


def _add(parent: ElementTree.Element, **children: object) -> None:
    for tag, value in children.items():
        ElementTree.SubElement(parent, tag).text = str(value)


WRITERS: dict[Format, tuple[Callable[[Sequence[OutputImage], Sequence[str], Path], None], str]] = {
    Format.YOLO: (_write_yolo, "images/{split}"),
    Format.COCO: (_write_coco, "images/{split}"),
    Format.VOC: (_write_voc, "JPEGImages"),
    Format.CVAT: (_write_cvat, "images"),
}
"""For each format, what writes its labels, and the folder of its images."""
