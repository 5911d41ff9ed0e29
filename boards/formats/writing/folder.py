"""Writing a data set as YOLO, COCO or Pascal VOC, with its images and golden boards.

Each format says that its clean boards were reviewed, or they could later pass for unopened ones.
"""

import json
import math
import re
import shutil
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import yaml

from boards.dataset import Item, LabelledSet
from boards.errors import DataError
from boards.formats import names
from boards.formats.entries import Format
from boards.formats.matching.image_header import orientation
from boards.images import encode_image, read_image

VAL_SHARE = 0.2
_SPLITS = ("train", "val", "test")
_UNSAFE = re.compile(r'[<>:"/\\|?*#\x00-\x1f\ud800-\udfff\ufffe\uffff]')


@dataclass(frozen=True)
class OutputImage:
    """An item with the file name and the one split that it gets."""

    item: Item
    stem: str
    suffix: str
    split: str
    turned: bool
    """Whether EXIF data turns the image. Tools disagree about that, so it is written upright."""

    @property
    def file_name(self) -> str:
        return self.stem + self.suffix

    def rows(self) -> Iterator[tuple[str, list[float]]]:
        boxes = self.item.sample.boxes
        return zip(boxes.labels, boxes.xyxy.tolist(), strict=True)


def write_set(found: LabelledSet, out: Path, kind: Format) -> list[str]:
    """Write into a new folder, which appears whole or not at all. Returns what to tell the user."""
    placed, notes = _place(found)
    if kind == Format.YOLO:
        placed = _with_val(placed, notes)
    write_labels, image_folder = _WRITERS[kind]
    with _new_folder(out) as folder:
        write_labels(placed, found.classes, folder)
        for one in placed if found.has_images else ():
            target = _made(folder / image_folder.format(split=one.split) / one.file_name)
            if one.turned:
                target.write_bytes(encode_image(read_image(one.item.sample.image), one.suffix))
            else:
                shutil.copyfile(one.item.sample.image, target)
        _write_goldens(placed, folder / "golden")
    return notes


def require_new_folder(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out}: already exists and is not an empty folder; name a new one")


@contextmanager
def _new_folder(out: Path) -> Iterator[Path]:
    require_new_folder(out)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".fedaoi-", dir=out.parent) as scratch:
            folder = Path(scratch, "set")
            folder.mkdir()
            yield folder
            if out.exists():  # Replacing it would strand a shell that stands in it.
                for child in list(folder.iterdir()):
                    shutil.move(child, out)
            else:
                folder.rename(out)
    except OSError as error:
        raise DataError(f"{out}: cannot be written: {error.strerror}") from None


def _made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _place(found: LabelledSet) -> tuple[list[OutputImage], list[str]]:
    """Names stay as they are where possible, so that split files keep working."""
    wanted = [_UNSAFE.sub("_", names.stem(item.name))[:80].strip(" .~") for item in found.items]
    reserved = {names.fold(stem) for stem in wanted}
    uses: dict[str, int] = defaultdict(int, classes=1, labels=1, train=1, val=1, test=1)
    placed, renamed = [], []
    for item, wish in zip(found.items, wanted, strict=True):
        stem = wish = wish or "image"
        key = names.fold(wish)
        uses[key] += 1
        if uses[key] > 1:
            while f"{key}_{uses[key]}" in reserved:
                uses[key] += 1
            stem = f"{wish}_{uses[key]}"
            renamed.append(f"{item.name} became {stem}")
        turned = found.has_images and orientation(item.sample.image) != 1
        suffix = names.suffix(item.name) if names.is_image(item.name) else ".jpg"
        split = next((name for name in _SPLITS if name in item.splits), "")
        placed.append(OutputImage(item, stem, ".png" if turned else suffix, split, turned))
    notes = [f"{len(renamed):,} names were taken already: {renamed[0]}"] if renamed else []
    if several := [one for one in placed if len(one.item.splits) > 1]:
        notes.append(f"{len(several):,} images were in several splits; each is now in its first")
    return placed, notes


def _with_val(placed: list[OutputImage], notes: list[str]) -> list[OutputImage]:
    """ultralytics cannot open a set without a validation split."""
    chosen: set[str] = set()
    if not any(one.split in ("val", "test") for one in placed) and len(placed) > 1:
        shuffled = sorted((one.stem for one in placed), key=lambda stem: zlib.crc32(stem.encode()))
        chosen = set(shuffled[: math.ceil(len(placed) * VAL_SHARE)])
        notes.append(f"YOLO needs a val split, so {len(chosen):,} images were drawn for it")
    return [
        replace(one, split="val" if one.stem in chosen else one.split or "train") for one in placed
    ]


def _write_goldens(placed: Sequence[OutputImage], folder: Path) -> None:
    """One file a design where names show the design, and otherwise one an image."""
    designs: dict[str, Path] = {}
    copies: dict[Path, Path] = {}
    for one in placed:
        if golden := one.item.sample.golden:
            group = one.item.sample.group
            shared = (
                one.stem.startswith(f"{group}_") and designs.setdefault(group, golden) == golden
            )
            target = _made(folder / f"{group if shared else one.stem}{golden.suffix.lower()}")
            if golden in copies:
                with suppress(OSError):  # A link saves the space, where the disk has links.
                    target.hardlink_to(copies[golden])
            if not target.exists():
                copies[golden] = shutil.copyfile(golden, target)


def _write_yolo(placed: Sequence[OutputImage], classes: Sequence[str], folder: Path) -> None:
    numbers = {name: number for number, name in enumerate(classes)}
    for one in placed:
        width, height = one.item.size_wh
        lines = []
        for label, (left, top, right, bottom) in one.rows():
            x, y = (left + right) / 2 / width, (top + bottom) / 2 / height
            shares = x, y, (right - left) / width, (bottom - top) / height
            lines.append(f"{numbers[label]} {' '.join(f'{share:.7f}' for share in shares)}\n")
        _made(folder / "labels" / one.split / f"{one.stem}.txt").write_text("".join(lines))
    present = [split for split in _SPLITS if any(one.split == split for one in placed)]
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
        _made(folder / "annotations" / name).write_text(json.dumps(document))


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
        path = _made(folder / "Annotations" / f"{one.stem}.xml")
        ElementTree.ElementTree(root).write(path, encoding="utf-8")
        lists[one.split].append(f"{one.stem}\n")
    for split, lines in lists.items():
        path = _made(folder / "ImageSets" / "Main" / f"{split or 'default'}.txt")
        path.write_text("".join(lines), encoding="utf-8")


def _add(parent: ElementTree.Element, **children: object) -> None:
    for tag, value in children.items():
        ElementTree.SubElement(parent, tag).text = str(value)


_WRITERS: dict[Format, tuple[Callable[[Sequence[OutputImage], Sequence[str], Path], None], str]] = {
    Format.YOLO: (_write_yolo, "images/{split}"),
    Format.COCO: (_write_coco, "images/{split}"),
    Format.VOC: (_write_voc, "JPEGImages"),
}
