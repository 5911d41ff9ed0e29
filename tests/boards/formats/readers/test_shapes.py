"""Polygons and turned shapes become their bounding boxes; other marks are never lost silently."""

import base64

import pytest

from boards.dataset import read_dataset
from boards.errors import DataError
from tests.support.label_sets import put, put_image, read, studio_region

TALL = (90, 30, 110, 70)


@pytest.fixture
def root(tmp_path):
    put_image(tmp_path / "a.jpg")
    return tmp_path


def only_box(root):
    boards, problems = read(root)
    assert problems == ""
    [(label, box)] = boards["a"]
    assert label == "spur"
    return box


@pytest.mark.parametrize(
    "shape",
    [
        '<box label="spur" xtl="80" ytl="40" xbr="120" ybr="60" rotation="90"/>',
        '<polygon label="spur" points="90,50;100,30;110,70"/><tag label="night shift"/>',
        '<ellipse label="spur" cx="100" cy="50" rx="20" ry="10" rotation="90"/>',
        '<mask label="spur" rle="0, 800" left="90" top="30" width="20" height="40"/>',
    ],
)
def test_cvat(root, shape):
    put(root / "task.xml", f'<annotations><image name="a.jpg">{shape}</image></annotations>')
    assert only_box(root) == TALL


def test_cvat_video(tmp_path):
    put_image(tmp_path / "images/frame_000007.PNG")
    box = '<box frame="{}" outside="{}" xtl="90" ytl="30" xbr="110" ybr="70"/>'
    track = f'<track label="spur">{box.format(7, 0)}{box.format(8, 1)}</track>'
    put(tmp_path / "annotations.xml", f"<annotations>{track}</annotations>")
    assert read(tmp_path) == ({"frame_000007": [("spur", TALL)]}, "")


@pytest.mark.parametrize(
    "shape",
    [
        "<robndbox><cx>100</cx><cy>50</cy><w>40</w><h>20</h><angle>1.5708</angle></robndbox>",
        "<polygon><x1>90</x1><y1>50</y1><x2>100</x2><y2>30</y2><x3>110</x3><y3>70</y3></polygon>",
        "<bndbox><xmin> 110,0 </xmin><ymin>70</ymin><xmax>90</xmax><ymax>30</ymax></bndbox>",
    ],
)
def test_voc(root, shape):
    head = "<folder>R&D</folder><filename>its old name.jpg</filename>"
    put(root / "a.xml", f"<annotation>{head}<object><name>spur</name>{shape}</object></annotation>")
    assert only_box(root) == TALL


def put_coco(root, annotations, images=({"id": 1, "file_name": "a.jpg"},)):
    categories = [{"id": 0, "name": "_background_"}, {"id": "4", "name": "spur"}]
    annotations = [{"image_id": "1", "category_id": 4} | shape for shape in annotations]
    put(
        root / "coco.json", {"images": images, "categories": categories, "annotations": annotations}
    )


@pytest.mark.parametrize(
    "shape",
    [
        {"segmentation": [[90, 50, 100, 30, 95, 40], [100, 60, 110, 70, 105, 70]]},
        {"bbox": [80, 40, 40, 20], "attributes": {"rotation": 90}},
    ],
)
def test_coco(root, shape):
    put_coco(root, [shape])
    assert only_box(root) == TALL
    assert read_dataset(root).classes == ("spur",)


def test_coco_ids_that_do_not_join_up(root):
    put_coco(root, [{"image_id": 2, "bbox": [1, 1, 9, 9]}])
    assert "annotations[0]: no image has the id 2" in read(root)[1]
    put_coco(root, [], [{"id": 1, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}])
    with pytest.raises(DataError, match="no id of its own"):
        read(root)


def test_coco_in_shares_is_not_taken_for_specks(root):
    put_coco(root, [{"bbox": [0.1, 0.1, 0.2, 0.2]}])
    with pytest.raises(DataError, match="look like shares"):
        read(root)


def test_a_second_list_does_not_replace_the_first(root):
    put(root / "a.json", '{"shapes": [{"label": "spur"}], "shapes": []}')
    with pytest.raises(DataError, match="'shapes' is given twice"):
        read(root)


def put_task(root, *annotations):
    data = {"photo": "/data/local-files/?d=line%201/a.jpg"}
    put(root / "export.json", [{"id": 5, "data": data, "annotations": annotations}])


RECTANGLE = studio_region(x=45, y=30, width=10, height=40, rectanglelabels=["spur"])


@pytest.mark.parametrize(
    "result",
    [
        [studio_region(x=55, y=30, width=20, height=20, rotation=90, rectanglelabels=["spur"])],
        [studio_region(points=[[45, 50], [50, 30], [55, 70]], polygonlabels=["spur"])],
        [studio_region(x=50, y=50, radiusX=5, radiusY=20, ellipselabels=["spur"])],
        [RECTANGLE, {"value": {"choices": ["night shift"]}}],
        [
            studio_region(x=45, y=30, width=10, height=40) | {"id": "r"},
            studio_region(x=45, y=30, width=10, height=40, labels=["spur"]) | {"id": "r"},
        ],
    ],
)
def test_label_studio(root, result):
    put_task(root, {"result": result}, {"result": [], "was_cancelled": True})
    assert only_box(root) == TALL


def test_label_studio_json_min(root):
    put(root / "min.json", [{"image": "a.jpg", "annotator": 1, "label": [RECTANGLE["value"]]}])
    assert only_box(root) == TALL


def test_label_studio_says_which_annotation_it_used(root):
    put_task(root, {"result": [RECTANGLE], "ground_truth": True}, {"result": []})
    boards, problems = read(root)
    assert boards == {"a": [("spur", TALL)]}
    assert "task 5: the task has 2 annotations; the ground truth is used" in problems


@pytest.mark.parametrize(
    ("annotations", "message"),
    [
        ([], "nobody has labelled it"),
        ([{"result": [], "was_cancelled": True}], "was skipped"),
        ([{"result": [studio_region(rle=[1], brushlabels=["spur"])]}], "only rectangles"),
    ],
)
def test_label_studio_tasks_that_are_not_clean_boards(root, annotations, message):
    put_task(root, *annotations)
    with pytest.raises(DataError, match=f"task 5.*{message}"):
        read(root)


@pytest.mark.parametrize(
    ("kind", "points", "box"),
    [
        ("polygon", [[90, 50], [100, 30], [110, 70]], TALL),
        ("circle", [[100, 50], [103, 54]], (95, 45, 105, 55)),
    ],
)
def test_labelme_with_the_image_inside(root, kind, points, box):
    embedded = base64.b64encode((root / "a.jpg").read_bytes()).decode()
    (root / "a.jpg").unlink()
    shapes = [{"label": "spur", "shape_type": kind, "points": points}]
    put(root / "a.json", {"shapes": shapes, "imagePath": "..\\a.jpg", "imageData": embedded})
    assert only_box(root) == box
