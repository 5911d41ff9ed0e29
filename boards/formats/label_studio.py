"""Label Studio's JSON and JSON-MIN exports. Positions are percentages of the image."""

import math
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from boards.formats import names
from boards.formats.documents import listed, name_of, record
from boards.formats.entries import (
    Corners,
    Entry,
    Fault,
    Format,
    Mark,
    around,
    around_ellipse,
    bounds,
)
from boards.formats.labelme import read_points
from boards.formats.text import number, stated_size
from boards.formats.tree import Tree

Record = dict[str, Any]

_UPLOAD_PREFIX = re.compile(r"(^|/)[0-9a-f]{8}-(?=[^/]+$)", re.IGNORECASE)
_OUTLINES = ("points", "width", "radiusx")


def is_task(value: object) -> bool:
    keys = record(value, "").keys() if isinstance(value, dict) else set()
    full = "data" in keys and bool(keys & {"annotations", "completions"})
    return full or bool(keys & {"annotation_id", "annotator"})


def read(tasks: list[Any], file: str, tree: Tree) -> Iterator[Entry]:
    for index, value in enumerate(tasks):
        task = record(value, "a task", f"[{index}]")
        where = f"task {name_of(task.get('id')) or index + 1}"
        images = _image_names(task, where)
        try:
            regions = _regions(task, f"{tree.show(file)}, {where}", tree.findings.notes)
        except Fault as fault:
            tree.findings.losses.append(f"{fault.at(tree.show(file), where)}; it is left out")
            continue
        size = next(filter(None, map(_size, regions)), None)
        split = names.split_of_file(file)
        yield Entry(
            Format.LABEL_STUDIO, file, images, _marks(regions, where), where, size, split=split
        )


def _image_names(task: Record, where: str) -> tuple[str, ...]:
    """The address is only read as a name. Nothing is ever fetched."""
    data = record(task.get("data", task), "data", where)
    texts = [text for text in data.values() if isinstance(text, str)]
    paths = [unquote(text.rpartition("?d=")[2].partition("?")[0]) for text in texts]
    found = [*filter(names.is_image, paths), name_of(data.get("image"))][:1]
    found += [name_of(task.get("file_upload"))]
    return (*found, *(_UPLOAD_PREFIX.sub(r"\1", name) for name in found))


def _regions(task: Record, place: str, notes: list[str]) -> list[Record]:
    """The task's shapes and labels, each flattened into one record as JSON-MIN has them."""
    if "data" not in task:
        if not task.get("annotation_id") and not task.get("annotator"):
            raise Fault("nobody has labelled this task")
        lists = [value for value in task.values() if isinstance(value, list)]
        return [record(item, "") for items in lists for item in items if isinstance(item, dict)]
    given = listed(task.get("annotations", task.get("completions", [])), "annotations")
    annotations = [record(annotation, "an annotation") for annotation in given]
    done = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if not done:
        raise Fault("the task was skipped or nobody has labelled it")
    chosen = max(
        reversed(done),
        key=lambda one: (bool(one.get("ground_truth")), name_of(one.get("updated_at"))),
    )
    if len(done) > 1:
        which = "ground truth" if chosen.get("ground_truth") else "latest"
        notes.append(f"{place}: the task has {len(done)} annotations; the {which} is used")
    # A shape and its label may be two results with one id.
    regions: dict[str, Record] = {}
    for index, value in enumerate(listed(chosen.get("result"), "result")):
        result = record(value, "a result")
        flat = result | record(result.get("value", {}), "value")
        key = name_of(result.get("id")) or f"#{index}"
        if key in regions and _outline(flat) and _outline(flat) != _outline(regions[key]):
            key = f"#{index}"
        regions.setdefault(key, {}).update(flat)
    return list(regions.values())


def _outline(region: Record) -> Record:
    return {key: region[key] for key in ("x", "y", *_OUTLINES) if key in region}


def _size(region: Record) -> tuple[int, int] | None:
    return stated_size(region.get("original_width"), region.get("original_height"))


def _marks(regions: list[Record], task: str) -> Iterator[Mark]:
    for index, region in enumerate(regions, 1):
        where = f"{task}, region {index}"
        lists = [
            listed(value, key, where) for key, value in region.items() if key.endswith("labels")
        ]
        labels = [name_of(label) for labels in lists for label in labels]
        if "keypointlabels" in region or not any(key in region for key in _OUTLINES):
            if labels or "rle" in region:
                raise Fault("only rectangles, polygons and ellipses can become boxes", where)
            continue  # Choices, comments and relations have no place on the image.
        for label in dict.fromkeys(labels or [""]):
            yield Mark(label, _corners(region, where), where, relative=True)


def _corners(region: Record, where: str) -> Corners:
    if "points" in region:
        points = read_points(region["points"], where)
        return bounds([(x / 100, y / 100) for x, y in points], where)
    degrees = number(region.get("rotation") or 0, "rotation", where)
    if degrees and not _size(region):
        raise Fault("a turned shape needs original_width and original_height", where)
    # Turning is only true in pixels, where both sides have the same unit.
    side_x, side_y = _size(region) or (1, 1)

    def pixels(key_x: str, key_y: str) -> tuple[float, float]:
        x, y = (number(region.get(key), key, where) / 100 for key in (key_x, key_y))
        return x * side_x, y * side_y

    x, y = pixels("x", "y")
    if "radiusx" in region:
        box = around_ellipse((x, y), *pixels("radiusx", "radiusy"), degrees)
    else:
        width, height = pixels("width", "height")
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        # A rectangle turns about its first corner.
        centre = x + (width * cos - height * sin) / 2, y + (width * sin + height * cos) / 2
        box = around(centre, width, height, degrees)
    return box[0] / side_x, box[1] / side_y, box[2] / side_x, box[3] / side_y
