"""A box goes only to the picture that it was drawn on."""

import numpy as np
import pytest
from PIL import Image

from boards.dataset import read_labelled_set
from boards.errors import DataError
from tests.support.label_sets import HEIGHT, WIDTH, put, put_image, studio_region

ROW = "short 0.25 0.5 0.1 0.2"
SHORT = [("short", [40, 40, 60, 60])]


def read(root, **options):
    """Boxes by each image's whole path, and the problems."""
    try:
        found = read_labelled_set(root, **options)
    except DataError as error:
        return {}, str(error)
    boxes = {item.name: item.sample.boxes for item in found.items}
    boards = {
        name: list(zip(one.labels, one.xyxy.round(2).tolist(), strict=True))
        for name, one in boxes.items()
    }
    return boards, "\n".join(found.losses)


def task(data, *regions):
    return {"data": data, "annotations": [{"result": list(regions)}]}


def region(label="short", **where):
    return studio_region(x=20, y=40, width=10, height=20, rectanglelabels=[label]) | where


@pytest.mark.parametrize(
    ("label", "image"),
    [
        ("labels/lot1/001.txt", "images/lot2/001.jpg"),
        ("labels/monday/001.txt", "images/friday/001.jpg"),
        ("line_east/001.txt", "line_west/001.jpg"),
        ("lot1_labels/001.txt", "lot2_images/001.jpg"),
        ("top/labels/001.txt", "bottom/images/001.jpg"),
    ],
)
def test_a_label_never_goes_to_another_lots_image(tmp_path, label, image):
    for file, picture in ((label, image), ("labels/sound.txt", "images/sound.jpg")):
        put(tmp_path / file, ROW)
        put_image(tmp_path / picture)
    boards, problems = read(tmp_path, unlabelled_are_clean=True)
    assert boards == {"images/sound.jpg": SHORT}
    assert label in problems and f"{image} has its name" in problems


@pytest.mark.parametrize(
    ("address", "image", "joined"),
    [
        ("/data/local-files/?d=boards/monday/001.jpg", "friday/001.jpg", False),
        ("s3://plant/2024-01-02/001.jpg", "2024-01-03/001.jpg", False),
        ("s3://plant/lot1/001.jpg", "copies/lot1/001.jpg", True),
        ("C:/Users/qa/Desktop/work/001.jpg", "scans/001.jpg", True),
        ("/data/upload/3/0a1b2c3d-001.jpg", "7/001.jpg", True),
    ],
)
def test_a_stated_folder_must_not_be_contradicted(tmp_path, address, image, joined):
    put(tmp_path / "export.json", [task({"image": address}, region())])
    put_image(tmp_path / image)
    assert read(tmp_path)[0] == ({image: SHORT} if joined else {})


def test_two_lots_labels_for_one_image_are_both_named(tmp_path):
    put(tmp_path / "labels/lot1/001.txt", ROW)
    put(tmp_path / "labels/lot2/001.txt", "")
    put_image(tmp_path / "images/001.jpg")
    boards, problems = read(tmp_path)
    assert not boards and "lot1/001.txt" in problems and "lot2/001.txt" in problems


@pytest.mark.parametrize(
    ("name", "joined"), [("0f6142fb-a b", True), ("0f6142fb__a%20b", True), ("20240102-a b", False)]
)
def test_label_studios_prefix_is_dropped_and_a_date_is_not(tmp_path, name, joined):
    put(tmp_path / f"labels/{name}.txt", ROW)
    put_image(tmp_path / "images/a b.jpg")
    assert read(tmp_path)[0] == ({"images/a b.jpg": SHORT} if joined else {})


@pytest.mark.parametrize(
    ("data", "place", "expected"),
    [
        ({"golden": "x.jpg", "board": "y.jpg"}, {"to_name": "board"}, {"y.jpg": SHORT}),
        ({"pages": ["x.jpg", "y.jpg"]}, {"item_index": 1}, {"x.jpg": [], "y.jpg": SHORT}),
        ({"name": "y.jpg", "image": "/data/upload/1/0a1b2c3d-y.jpg"}, {}, {"y.jpg": SHORT}),
    ],
)
def test_a_region_is_on_the_picture_that_it_names(tmp_path, data, place, expected):
    put(tmp_path / "export.json", [task(data, region(**place))])
    put_image(tmp_path / "x.jpg"), put_image(tmp_path / "y.jpg")
    assert read(tmp_path)[0] == expected


def test_both_sides_of_a_board_keep_their_own_regions(tmp_path):
    regions = region(to_name="top", id="r"), region("spur", to_name="bottom", id="r")
    put(tmp_path / "export.json", [task({"top": "x.jpg", "bottom": "y.jpg"}, *regions)])
    put_image(tmp_path / "x.jpg"), put_image(tmp_path / "y.jpg")
    assert read(tmp_path) == ({"x.jpg": SHORT, "y.jpg": [("spur", SHORT[0][1])]}, "")


def test_a_region_that_names_neither_picture_names_both(tmp_path):
    put(tmp_path / "export.json", [task({"a": "x.jpg", "b": "y.jpg"}, region(to_name="img"))])
    put_image(tmp_path / "x.jpg"), put_image(tmp_path / "y.jpg")
    boards, problems = read(tmp_path)
    assert not boards and "x.jpg or y.jpg" in problems


def put_mask(path, *patches, level=255, size=(WIDTH, HEIGHT)):
    pixels = np.zeros(size[::-1], np.uint8)
    for left, top, right, bottom in patches:
        pixels[top:bottom, left:right] = level
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.mark.parametrize("mask", ["labels/a.png", "masks/a.png", "SegmentationClass/a.png"])
@pytest.mark.parametrize("photo_is_there", [True, False])
def test_a_mask_is_never_taken_for_the_photo(tmp_path, mask, photo_is_there):
    put(tmp_path / "labels/a.txt", ROW)
    put_mask(tmp_path / mask, (0, 0, 9, 9))
    if photo_is_there:
        put_image(tmp_path / "images/a.jpg")
    assert read(tmp_path)[0] == ({"images/a.jpg": SHORT} if photo_is_there else {})


def test_photos_in_a_folder_called_ground_truth_are_no_masks(tmp_path):
    put(tmp_path / "ground_truth/a.txt", ROW)
    put_image(tmp_path / "ground_truth/a.png")
    assert read(tmp_path) == ({"ground_truth/a.png": SHORT}, "")


def test_folders_of_pictures_with_masks(tmp_path):
    for name in ("train/good", "test/good", "test/short", "test/spur", "test/dent", "test/burn"):
        put_image(tmp_path / name / "000.png")
    put_mask(tmp_path / "ground_truth/short/000_mask.png", (40, 40, 60, 60))
    put_mask(tmp_path / "ground_truth/spur/000_mask.png", (5, 5, 20, 20), (90, 9, 99, 30), level=1)
    put_mask(tmp_path / "ground_truth/dent/000_mask.png")
    boards, problems = read(tmp_path)
    assert boards == {
        "train/good/000.png": [],
        "test/good/000.png": [],
        "test/short/000.png": SHORT,
        "test/spur/000.png": [("spur", [5, 5, 20, 20]), ("spur", [90, 9, 99, 30])],
    }
    assert "dent/000_mask.png" in problems and "burn/000.png: no label" in problems


def test_masks_beside_their_photos(tmp_path):
    for name in "abc":
        put_image(tmp_path / f"{name}.jpg")
    put_mask(tmp_path / "a_label.bmp", (40, 40, 60, 60))
    put_mask(tmp_path / "b_label.bmp")
    put_mask(tmp_path / "c_label.bmp", (1, 1, 9, 9), size=(50, 50))
    boards, problems = read(tmp_path)
    assert boards == {"a.jpg": [("defect", [40, 40, 60, 60])], "b.jpg": []}
    assert "the mask is 50x50 and its photograph 200x100" in problems
