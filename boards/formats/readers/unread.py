"""Recognising the label formats that are not read, so that the message can name them."""

import re

from boards.formats import names
from boards.formats.entries import ParseError
from boards.formats.listing.tree import EXPORT_INSTEAD, UNREAD_SUFFIXES
from boards.formats.readers.label_file import LabelFile
from boards.formats.readers.sidecars import is_split_list, own_name
from boards.formats.readers.yolo_settings import is_settings

_NUMBER = r"-?[\d.]+"
_START = 20_000
# Each format by patterns that are all found near the start of its files.
_SIGNATURES: dict[str, dict[str, tuple[str, ...]]] = {
    ".json": {
        "CreateML": ('"coordinates"', '"label"'),
        "VGG Image Annotator": ('"shape_attributes"|"_via_|"file_attributes"',),
        "Supervisely": ('"classTitle"|"geometryType"',),
        "Datumaro": ('"items"|"dm_format_version"', '"label_id"|"dm_format_version"'),
        "Labelbox": ('"data_row"|"Labeled Data"',),
        "VoTT": ('"asset"', '"regions"'),
        "V7 Darwin": ('"bounding_box"', '"item"|"dataset"'),
        "BDD100K": ('"box2d"',),
        "COCO's list of a model's detections": (r"\A\s*\[", '"image_id"', '"score"'),
    },
    ".xml": {"dlib": ("<dataset>", "<images>"), "Colabeler": ("<doc>", "<outputs>")},
    ".txt": {
        "DOTA": (rf"(?m)^({_NUMBER} +){{8}}[^\W\d]",),
        "KITTI": (rf"(?m)^[^\W\d]\S*( +{_NUMBER}){{14,15}} *$",),
        "MOT": (rf"\A\d+, *-?\d+(, *{_NUMBER}){{7,8}}\n",),
        "Keras YOLO": (rf"(?im)\.(jpe?g|png|bmp) ({_NUMBER},){{4}}\d",),
    },
    ".csv": {
        "VGG Image Annotator": ("region_shape_attributes",),
        "Label Studio's CSV": ("annotation_id", "annotator"),
    },
}


def refuse_if_known(name: str, text: str) -> None:
    """Raise `ParseError`, naming the format, if this is the text of one that is not read."""
    for title, patterns in _SIGNATURES.get(names.suffix(name), {}).items():
        if all(re.search(pattern, text[:_START]) for pattern in patterns):
            raise ParseError(f"this is the {title} format, which is not read; {EXPORT_INSTEAD}")


def explain(file: LabelFile) -> None:
    """Raise `ParseError` for a file that no reader recognises, unless it is no label file."""
    suffix = names.suffix(file.name)
    if suffix in UNREAD_SUFFIXES:
        raise ParseError(f"this is {UNREAD_SUFFIXES[suffix]}")
    # Label Studio adds a notes.json to its YOLO export.
    if is_settings(file.name) or is_split_list(file.name) or names.is_prose(own_name(file.name)):
        return
    refuse_if_known(file.name, file.text)
    if suffix == ".xml":
        raise ParseError(f"<{file.xml.tag!s}> starts neither Pascal VOC nor CVAT labels")
    if suffix == ".json":
        raise ParseError(f"this is neither COCO, Label Studio nor LabelMe JSON; {EXPORT_INSTEAD}")
