"""A field that changes a box's meaning is honoured, or reported."""

import pytest

from boards.errors import DataError
from tests.support.label_sets import put, put_image, read

FLAT, TURNED = [("short", (60, 40, 140, 60))], [("short", (90, 10, 110, 90))]
CORNERS = "<xmin>60</xmin><ymin>40</ymin><xmax>140</xmax><ymax>60</ymax>"
ROW = "0.5 0.5 0.4 0.2"


def voc(extra, shape=f"<bndbox>{CORNERS}</bndbox>"):
    return {"a.xml": f"<annotation><object><name>short</name>{shape}{extra}</object></annotation>"}


def coco(bbox=(60, 40, 80, 20), **extra):
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "short"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": bbox, **extra}],
    }
    return {"set.json": document}


def table(heading, cell):
    return {"set.csv": f"image,class,x1,y1,x2,y2,{heading}\na.jpg,short,60,40,140,60,{cell}"}


def yolo(row, names="short", file="classes.txt"):
    return {"a.txt": row, file: names}


def labelme(**extra):
    return {"a.json": {"shapes": [{"label": "short", "points": [[60, 40], [140, 60]], **extra}]}}


def read_files(root, files):
    put_image(root / "a.jpg")
    for name, content in files.items():
        put(root / name, content)
    return read(root)


ATTRIBUTE = "<attribute><name>rotation</name><value>90.0</value></attribute>"


@pytest.mark.parametrize(
    ("files", "boxes", "said"),
    [
        (voc(f"<attributes>{ATTRIBUTE}</attributes>"), TURNED, ""),
        (voc("<attributes>occluded=no, rotation=90</attributes>"), TURNED, ""),
        (voc("<deleted>1</deleted>"), [], "marked as deleted"),
        (voc("<deleted>0</deleted><difficult>0</difficult>"), FLAT, ""),
        (voc("<difficult>1</difficult>"), FLAT, "marked as difficult"),
        (voc(f"<bndbox>{CORNERS}</bndbox>"), FLAT * 2, ""),
        (voc("", f"<segm><box>{CORNERS}</box></segm>"), FLAT, ""),
        (coco(attributes={"rotation": 90}), TURNED, ""),
        (coco((60, 40, 140, 60), bbox_mode=0), FLAT, ""),
        (coco((0.3, 0.4, 0.4, 0.2), bbox_mode="BoxMode.XYWH_REL"), FLAT, ""),
        (coco((100, 50, 80, 20, 90), bbox_mode=4), TURNED, ""),
        (coco(iscrowd=1), FLAT, "crowd"),
        (coco(score=1), FLAT, ""),
        (labelme(score=None, flags={}), FLAT, ""),
        (labelme(flags={"deleted": True}), [], "marked as deleted"),
        (table("Rotation", 90), TURNED, ""),
        (table("deleted", "TRUE"), [], "marked as deleted"),
        (table("confidence", "high"), FLAT, ""),
        ({"set.csv": "short,60,40,80,20,a.jpg,200,100"}, FLAT, ""),
        (yolo(f"0 {ROW} 17"), FLAT, "track number"),
        (yolo(f"0 {ROW}", file="_darknet.labels"), FLAT, ""),
        (yolo(f"2 {ROW}", "spur\n\nshort\nopen"), FLAT, "so short is class 2"),
        (yolo(f"1 {ROW}", "1 short\n2 spur"), FLAT, "numbered from 1"),
    ],
)
def test_is_honoured_or_said(tmp_path, files, boxes, said):
    boards, problems = read_files(tmp_path, files)
    assert boards == {"a": boxes}
    assert said in problems and bool(problems) == bool(said)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (coco(score=0.4), "made by a model"),
        (coco(attributes={"confidence": "87%"}), "made by a model"),
        (voc("<confidence>0.4</confidence>"), "made by a model"),
        (labelme(score=0.4), "made by a model"),
        (table("confidence", 0.4), "made by a model"),
        (yolo(f"0 {ROW} 0.93"), "made by a model"),
        (yolo(f"0 {ROW} 0.93 17"), "made by a model"),
        (table("angle", 1.2), "degrees or radians"),
        (coco((60, 40, 140, 60), area=1600), "bbox holds two corners"),
        (coco(bbox_format="yxyx"), "convention 'yxyx' is unknown"),
        (yolo(f"0 {ROW} -0.7"), "may be an angle"),
        (yolo(f"0 {ROW} 0.93 1"), "a triangle, or a box"),
        (yolo(f"0 {ROW} 0.4 0.4 2 0.6 0.6 2"), "kpt_shape"),
        (yolo(f"1 {ROW}"), "numbers them from 0"),
        (yolo("imagesource:x\n60 40 140 40 140 60 60 60 short 0"), "DOTA"),
        (yolo("short 0 0 0 60 40 140 60 0 0 0 0 0 0 0"), "KITTI"),
        ({"gt.txt": "1,1,60,40,80,20,1,-1,-1,-1\n"}, "MOT"),
        ({"a.json": [{"annotations": [{"label": "short", "coordinates": {}}]}]}, "CreateML"),
        ({"via.json": {"a.jpg1": {"regions": [{"shape_attributes": {}}]}}}, "VGG Image"),
        ({"a.jpg.json": {"objects": [{"classTitle": "short"}]}}, "Supervisely"),
        ({"out.json": [{"image_id": 1, "score": 0.5}]}, "a model's detections"),
        ({"train.tfrecord": b"\0"}, "TFRecord file, which is not read; export the labels as COCO"),
    ],
)
def test_is_refused_with_the_right_cause(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause):
        read_files(tmp_path, files)
