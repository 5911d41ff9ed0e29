"""Label Studio's JSON and JSON-MIN exports. Positions are percentages of the image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from boards.class_names import ClassMatcher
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
    refused,
)
from boards.formats.parsing.documents import listed, name_of, record
from boards.formats.parsing.text import number, stated_size
from boards.formats.readers.label_file import LabelFile, LabelReader
from boards.formats.readers.labelme import read_points
from boards.formats.readers.qualifiers import qualified
from boards.formats.readers.sidecars import UPLOAD_PREFIX
from boards.formats.verdict_words import usual_meaning

Record = dict[str, Any]

_OUTLINES = ("points", "width", "radiusx")
_USUAL = ClassMatcher()
_TURNED_VIEW = "were drawn on a turned view (image_rotation), and are read on the image as it is"


@dataclass(frozen=True)
class _Picture:
    """One of a task's images: its key in `data`, and its index where that holds a list."""

    key: str
    index: int
    names: tuple[str, ...]


def recognises(file: LabelFile) -> bool:
    """A list of tasks, or one task."""
    return any(map(_is_task, _tasks(file)))


def _tasks(file: LabelFile) -> list[Any]:
    return file.json if isinstance(file.json, list) else [file.json]


def _is_task(value: object) -> bool:
    keys = record(value, "").keys() if isinstance(value, dict) else set()
    full = "data" in keys and bool(keys & {"annotations", "completions", "predictions"})
    return full or bool(keys & {"annotation_id", "annotator"})


def read(labels: LabelFile) -> Iterator[Entry]:
    """An entry for each picture of each task."""
    file, split = labels.name, names.split_of_file(labels.name)
    tasks = []
    for index, value in enumerate(_tasks(labels)):
        task = record(value, "a task", f"[{index}]")
        where = f"task {name_of(task.get('id')) or index + 1}"
        pictures, place = _pictures(task, where), f"{labels.tree.show(file)}, {where}"
        try:
            regions = _regions(task, place, labels.tree.report.notes)
            tasks.append((where, _by_picture(regions, pictures)))
        except ParseError as error:
            for picture in pictures:
                marks = refused(error.cause, error.where)
                yield Entry(Format.LABEL_STUDIO, file, picture.names, marks, where, split=split)
    drawn_on = {picture.key for _, shown in tasks for picture, own in shown.items() if own}
    for where, shown in tasks:
        for picture, regions in shown.items():
            marks = _marks(regions, where)
            if len(shown) > 1 and picture.key not in drawn_on:
                marks = refused(f"no task has a region on {picture.key!r}, so it may be only shown")
            size = next(filter(None, map(_size, regions)), None)
            tags = tuple(tag for region in regions for tag in _tags(region))
            yield Entry(
                Format.LABEL_STUDIO,
                file,
                picture.names,
                marks,
                where,
                size,
                split,
                tags=tags,
                submitted=True,
            )


def _pictures(task: Record, where: str) -> list[_Picture]:
    """An address is only read as a name. Nothing is ever fetched."""
    data = record(task.get("data", task), "data", where)
    found = [
        (key, index, path)
        for key, value in data.items()
        for index, text in enumerate(value if isinstance(value, list) else [value])
        if isinstance(text, str) and names.is_image(path := _path(text))
    ] or [("image", 0, name_of(data.get("image")))]
    uploaded = [name_of(task.get("file_upload"))]
    # A second field may only repeat the picture's name.
    paths = [UPLOAD_PREFIX.sub(r"\1", path) for _, _, path in found]
    if all(f"/{max(paths, key=len)}".endswith(f"/{path}") for path in paths):
        del found[1:]
    pictures = []
    for key, index, path in found:
        given = [path, *uploaded] if len(found) == 1 else [path]
        plain = (UPLOAD_PREFIX.sub(r"\1", name) for name in given)
        pictures.append(_Picture(key, index, (*given, *plain)))
    return pictures


def _path(address: str) -> str:
    return unquote(address.rpartition("?d=")[2].partition("?")[0])


def _by_picture(regions: list[Record], pictures: list[_Picture]) -> dict[_Picture, list[Record]]:
    if len(pictures) == 1:
        return {pictures[0]: regions}
    shown: dict[_Picture, list[Record]] = {picture: [] for picture in pictures}
    for region in regions:
        target = name_of(region.get("to_name")).lower()
        meant = [picture for picture in pictures if picture.key == target]
        if not meant and len({picture.key for picture in pictures}) == 1:
            meant = pictures
        if "item_index" in region:
            meant = [picture for picture in meant if picture.index == region["item_index"]]
        if len(meant) != 1 and _outline(region):
            first, second = (picture.names[0] for picture in pictures[:2])
            raise ParseError(
                f"a region could be on {first} or {second}; export as JSON, not JSON-MIN, "
                "and name each <Image> after its field"
            )
        for picture in meant or pictures:
            shown[picture].append(region)
    return shown


def _regions(task: Record, place: str, notes: list[str]) -> list[Record]:
    """The task's shapes and labels, each flattened into one record as JSON-MIN has them."""
    if "data" not in task:
        return _flat_regions(task)
    given = listed(task.get("annotations", task.get("completions", [])), "annotations")
    annotations = [record(annotation, "an annotation") for annotation in given]
    done = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if not done:
        raise ParseError("the task was skipped or nobody has labelled it")
    chosen = max(
        reversed(done),
        key=lambda one: (bool(one.get("ground_truth")), name_of(one.get("updated_at"))),
    )
    regions = _merged(chosen)
    if len(done) > 1:
        which = "ground truth" if chosen.get("ground_truth") else "latest"
        disputed = any(_outline(region) for one in done for region in _merged(one))
        if disputed and which == "latest" and not any(map(_outline, regions)):
            raise ParseError("one annotation has regions and the latest none; mark a ground truth")
        notes.append(f"{place}: the task has {len(done)} annotations; the {which} is used")
    return regions


def _flat_regions(task: Record) -> list[Record]:
    if not task.get("annotation_id") and not task.get("annotator"):
        raise ParseError("nobody has labelled this task")
    if task.get("was_cancelled"):
        raise ParseError("the task was skipped")
    regions = []
    for key, value in task.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                regions.append(record(item, ""))
            elif isinstance(item, str) and _tells_of_defects(_answer(item, key)):
                # JSON-MIN writes a choice just as it writes the task's own data.
                regions.append({"choices": [item], "from_name": key})
    return regions


def _tells_of_defects(word: str) -> bool:
    return len(word) < 100 and (usual_meaning(word) in ("good", "bad") or _USUAL.is_known(word))


def _merged(annotation: Record) -> list[Record]:
    """A shape and its label may be two results with one id."""
    regions: dict[str, Record] = {}
    for index, value in enumerate(listed(annotation.get("result"), "result")):
        result = record(value, "a result")
        flat = result | record(result.get("value", {}), "value")
        key = name_of(result.get("id")) or f"#{index}"
        if key in regions and _outline(flat) and _place(flat) != _place(regions[key]):
            key = f"#{index}"
        regions.setdefault(key, {}).update(flat)
    return list(regions.values())


def _place(region: Record) -> tuple[object, Record]:
    return region.get("to_name"), _outline(region)


def _tags(region: Record) -> list[str]:
    """The choices that are made for the whole image."""
    choices = region.get("choices", region.get("taxonomy"))
    if _outline(region) or not isinstance(choices, list):
        return []
    words = (name_of(one[-1] if isinstance(one, list) and one else one) for one in choices)
    return [_answer(word, name_of(region.get("from_name"))) for word in words]


def _answer(choice: str, question: str) -> str:
    """`No` to a question called `defective` means `not defective`."""
    return {"yes": question, "no": f"not {question}"}.get(choice.lower(), choice)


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
            if labels or "rle" in region or "x" in region:
                raise ParseError("only rectangles, polygons and ellipses can become boxes", where)
            continue  # Choices are read as tags. Comments and relations mark nothing.
        for label in dict.fromkeys(labels or [""]):
            caveats = (_TURNED_VIEW,) if region.get("image_rotation") else ()
            mark = Mark(label, _corners(region, where), where, relative=True, caveats=caveats)
            yield qualified(mark, region, turns=False)


def _corners(region: Record, where: str) -> Corners:
    if "points" in region:
        points = read_points(region["points"], where)
        return bounds([(x / 100, y / 100) for x, y in points], where)
    degrees = number(region.get("rotation") or 0, "rotation", where)
    if degrees and not _size(region):
        raise ParseError("a turned shape needs original_width and original_height", where)
    # Rotate in pixels, because percentages of width and of height are different units.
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


READER = LabelReader(Format.LABEL_STUDIO, (".json",), recognises, read)
