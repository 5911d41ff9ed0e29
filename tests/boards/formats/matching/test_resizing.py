"""An image that changed size after it was labelled keeps no box in the wrong place."""

import pytest

from tests.support.label_sets import BOARDS, WRITERS, edit, put_image, read

WITH_SIZES = ["voc", "coco", "cvat", "labelme", "label-studio"]
IN_THE_CORNER = [("short", (10, 10, 40, 30))]


def written(root, kind, boards, size, resized):
    WRITERS[kind](root, boards)
    for file in root.glob("*.json") if kind == "labelme" else ():
        edit(file, '"imagePath"', '"imageWidth": 200, "imageHeight": 100, "imagePath"')
    for name in resized:
        put_image(next(root.rglob(f"{name}*.jpg" if kind != "deeppcb" else f"{name}_test.*")), size)


@pytest.mark.parametrize("kind", [*WITH_SIZES, "yolo"])
@pytest.mark.parametrize("factor", [0.5, 0.9, 2])
def test_boxes_are_scaled_with_their_image(tmp_path, kind, factor):
    given = {"a": IN_THE_CORNER, "b": [("short", (150, 60, 190, 90))]}
    written(tmp_path, kind, given, (int(200 * factor), int(100 * factor)), given)
    assert read(tmp_path)[0] == {
        name: [("short", pytest.approx([side * factor for side in boxes[0][1]], abs=0.02))]
        for name, boxes in given.items()
    }


@pytest.mark.parametrize("kind", WITH_SIZES)
@pytest.mark.parametrize("size", [(200, 200), (100, 200), (180, 100)])
def test_an_image_of_other_proportions_is_left_out(tmp_path, kind, size):
    written(tmp_path, kind, BOARDS | {"a": IN_THE_CORNER}, size, "a")
    boards, problems = read(tmp_path)
    assert "a" not in boards and "cropped, padded or turned" in problems


@pytest.mark.parametrize(
    ("size", "other"), [((100, 50), (50, 20, 90, 45)), ((400, 200), (300, 120, 380, 180))]
)
def test_boxes_that_were_scaled_already_are_not_scaled_again(tmp_path, size, other):
    given = {"a": IN_THE_CORNER, "b": [("short", other)], "c": IN_THE_CORNER, "z": IN_THE_CORNER}
    written(tmp_path, "voc", given, size, "abc")
    boards, problems = read(tmp_path)
    assert list(boards) == ["z"] and "scaled already" in problems


@pytest.mark.parametrize("kind", ["csv", "deeppcb"])
def test_with_no_stated_size_the_other_images_show_that_one_was_shrunk(tmp_path, kind):
    far = [("short", (150, 60, 190, 90))]
    written(tmp_path, kind, {"a": IN_THE_CORNER, "b": far, "c": far, "z": far}, (100, 50), "abc")
    boards, problems = read(tmp_path)
    assert list(boards) == ["z"] and "may have been resized" in problems


@pytest.mark.parametrize("width", ["0", ""])
def test_a_size_that_is_not_filled_in_changes_no_box(tmp_path, width):
    WRITERS["voc"](tmp_path)
    edit(tmp_path / "Annotations/a.xml", "<width>200", f"<width>{width}")
    assert read(tmp_path) == (BOARDS, "")
