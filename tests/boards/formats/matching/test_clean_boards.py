"""A board counts as clean only on evidence that someone found it so."""

import pytest

from boards.dataset import read_labelled_set
from boards.formats.entries import Format
from boards.formats.writing.folder import write_set
from tests.support.label_sets import BOARDS, WRITERS, edit, put, put_image, read

DEFECTIVE = {name: boxes for name, boxes in BOARDS.items() if boxes}


def tag_cvat(root, tag, name="clean"):
    start = f'<image name="{name}.jpg" width="200" height="100">'
    edit(root / "annotations.xml", start, f'{start}<tag label="{tag}"/>')


def tag_label_studio(root, tag):
    choice = f'{{"from_name": "defective", "value": {{"choices": ["{tag}"]}}}}'
    edit(root / "project-3.json", '"result": []', f'"result": [{choice}]')


def tag_labelme(root, tag):
    put(root / "clean.json", {"shapes": [], "flags": {tag: True, "spur": False}})


def tag_coco(root, tag):
    name = '"file_name": "images/clean.jpg"'
    edit(root / "annotations/instances.json", name, f'{name}, "tags": ["{tag}"]')


def tag_csv(root, tag):
    [table] = root.rglob("*.csv")
    edit(table, "clean.jpg,", f"clean.jpg,{tag}")


TAGGERS = {
    "cvat": tag_cvat,
    "label-studio": tag_label_studio,
    "labelme": tag_labelme,
    "coco": tag_coco,
    "csv": tag_csv,
}


@pytest.mark.parametrize("kind", TAGGERS)
@pytest.mark.parametrize("tag", ["Short", "NG", "solder splash"])
def test_a_tag_that_tells_of_a_defect_is_no_clean_board(tmp_path, kind, tag):
    WRITERS[kind](tmp_path)
    TAGGERS[kind](tmp_path, tag)
    boards, problems = read(tmp_path, unlabelled_are_clean=True)
    assert boards == DEFECTIVE and repr(tag) in problems


@pytest.mark.parametrize("kind", TAGGERS)
@pytest.mark.parametrize("tag", ["OK", "no defect", "reviewed"])
def test_other_tags_leave_it_clean(tmp_path, kind, tag):
    WRITERS[kind](tmp_path)
    TAGGERS[kind](tmp_path, tag)
    assert read(tmp_path) == (BOARDS, "")


@pytest.mark.parametrize(("answer", "expected"), [("Yes", DEFECTIVE), ("No", BOARDS)])
def test_yes_and_no_answer_their_question(tmp_path, answer, expected):
    WRITERS["label-studio"](tmp_path)
    tag_label_studio(tmp_path, answer)
    assert read(tmp_path)[0] == expected


def test_the_class_map_can_silence_a_tag(tmp_path):
    WRITERS["cvat"](tmp_path)
    tag_cvat(tmp_path, "camera B")
    assert read(tmp_path, class_map={"camera_b": ""}) == (BOARDS, "")


@pytest.mark.parametrize("tag", ["spur", "dent"])
def test_boxes_of_one_class_do_not_answer_for_a_tag_of_another(tmp_path, tag):
    WRITERS["cvat"](tmp_path, BOARDS | {"b": [("dent", (5, 5, 30, 30))]})
    tag_cvat(tmp_path, tag, "a")
    boards, problems = read(tmp_path)
    assert "a" not in boards and f"tagged {tag!r}" in problems


@pytest.mark.parametrize(
    ("kind", "file", "text", "cause"),
    [
        ("voc", "Annotations/clean.xml", "", "it is empty"),
        ("voc", "Annotations/clean.xml", "<annotation/>", "describes no image"),
        (
            "voc",
            "Annotations/clean.xml",
            "<annotation><a><bndbox/></a></annotation>",
            "no <object>",
        ),
        (
            "voc",
            "Annotations/clean.xml",
            "<annotation segmented='1'><a/></annotation>",
            "mask",
        ),
        ("voc", "clean.json", '[{"label": "short", "coordinates": {}}]', "clean.json may have one"),
        ("voc", "more.json", '[{"image": "x/clean.jpg"}]', "more.json may have one"),
        ("labelme", "clean.json", " \n", "it is empty"),
        ("labelme", "clean.json", '{"shapes": [{"label": "spur", "points": [[5, 5]]}]}', "point"),
        ("yolo", "labels/train/clean.txt", "\0" * 20, "is not text"),
        ("yolo", "labels/train/clean.txt", "short 0.3\n0 0.5 0.5 0.1 0.1", "line 1"),
    ],
)
def test_an_empty_or_broken_label_is_no_clean_board(tmp_path, kind, file, text, cause):
    WRITERS[kind](tmp_path)
    put(tmp_path / file, text)
    boards, problems = read(tmp_path, unlabelled_are_clean=True)
    assert boards == DEFECTIVE and cause in problems


def test_a_skipped_task_is_no_clean_board(tmp_path):
    WRITERS["label-studio"](tmp_path)
    edit(tmp_path / "project-3.json", '"result": []', '"result": [], "was_cancelled": true')
    assert read(tmp_path, unlabelled_are_clean=True)[0] == DEFECTIVE


def test_one_labeller_cannot_clear_what_another_marked(tmp_path):
    WRITERS["label-studio"](tmp_path)
    marked = '{"result": [{"value": {"points": [[1, 1], [9, 9]], "polygonlabels": ["spur"]}}]}'
    edit(tmp_path / "project-3.json", '{"result": []}', marked + ', {"result": []}')
    boards, problems = read(tmp_path)
    assert boards == DEFECTIVE and "mark a ground truth" in problems


def test_a_format_that_says_clean_does_not_overrule_one_with_a_box(tmp_path):
    WRITERS["coco"](tmp_path)
    put(tmp_path / "labels/clean.txt", "short 0.5 0.5 0.2 0.2")
    boards, problems = read(tmp_path)
    assert boards == DEFECTIVE and "has other boxes" in problems


@pytest.mark.parametrize("folder", ["NG", "Mouse_bite"])
def test_a_folder_of_defective_boards_holds_no_clean_one(tmp_path, folder):
    WRITERS["yolo"](tmp_path)
    put_image(tmp_path / f"images/{folder}/empty.jpg")
    put(tmp_path / f"labels/{folder}/empty.txt", "")
    put_image(tmp_path / f"images/{folder}/unlabelled.jpg")
    boards, problems = read(tmp_path, unlabelled_are_clean=True)
    assert boards == BOARDS and "empty.jpg" in problems and "unlabelled.jpg" in problems


def numbered(pattern):
    """A board for each letter: `x` has a defect, and `.` has no box."""
    return {f"b{at:02}": BOARDS["a"] * (mark == "x") for at, mark in enumerate(pattern)}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("pattern", ["..x...", "xxxxxxxxxx......", "xxxxxx......xxxxxx"])
def test_images_that_nobody_opened_are_not_clean(tmp_path, kind, pattern):
    WRITERS[kind](tmp_path, given := numbered(pattern))
    boards, problems = read(tmp_path)
    if kind == "label-studio":  # There a person has submitted each task.
        assert (boards, problems) == (given, "")
    else:
        assert boards == {name: boxes for name, boxes in given.items() if boxes}
        assert f"labels of {pattern.count('.')} images" in problems and "not finished" in problems
    assert read(tmp_path, unlabelled_are_clean=True) == (given, "")


def test_clean_boards_among_the_labelled_ones_stay_when_the_end_was_not_reached(tmp_path):
    WRITERS["cvat"](tmp_path, given := numbered("xx.xxxx.xxxxxx........"))
    assert read(tmp_path)[0] == dict(list(given.items())[:14])


@pytest.mark.parametrize("name", ["ok_{}", "Background {}", "good/{}"])
def test_a_name_can_show_that_many_boards_are_clean(tmp_path, name):
    WRITERS["coco"](tmp_path, {"a": BOARDS["a"], **{name.format(at): [] for at in range(5)}})
    assert len(read(tmp_path)[0]) == 6


def test_a_tag_shows_which_images_were_opened(tmp_path):
    WRITERS["cvat"](tmp_path, numbered("x....."))
    tag_cvat(tmp_path, "reviewed", "b03")
    assert list(read(tmp_path)[0]) == ["b00", "b03"]


@pytest.mark.parametrize("kind", [Format.YOLO, Format.COCO, Format.VOC])
def test_a_written_set_keeps_its_many_clean_boards(tmp_path, kind):
    WRITERS["label-studio"](tmp_path / "in", given := numbered("x....."))
    write_set(read_labelled_set(tmp_path / "in"), tmp_path / "out", kind)
    assert read(tmp_path / "out") == (given, "")


def test_background_images_are_clean_only_on_the_users_word(tmp_path):
    WRITERS["yolo"](tmp_path)
    (tmp_path / "labels/train/clean.txt").unlink()
    boards, problems = read(tmp_path)
    assert boards == DEFECTIVE and "--unlabelled-are-clean" in problems
    assert read(tmp_path, unlabelled_are_clean=True) == (BOARDS, "")
