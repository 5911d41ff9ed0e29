import pytest

from boards.dataset import read_labelled_set
from boards.errors import DataError
from tests.support.label_sets import BOARDS, put, put_image, read, yolo

BOX = [("mouse_bite", (80, 25, 120, 75))]


@pytest.fixture
def root(tmp_path):
    yolo(tmp_path / "set")
    return tmp_path / "set"


@pytest.mark.parametrize(
    "text",
    [
        "1\t0.5\t0.5\t0.2\t0.5",
        "1;0,5;0,5;0,2;0,5",
        "1 0,5 0,5 0,2 0,5",
        "1,0.5,0.5,0.2,0.5",
        "1, 0.5, 0.5, 0.2, 0.5",
        '"1";"0,5";"0,5";"0,2";"0,5";;\n;;;;',
        "1.0 .5 5e-1 0.2 0.5  # checked",
        "Line 3, shift 2\nclass x y w h\n1 0.5 0.5 0.2 0.5",
        "Mouse bite 0.5 0.5 0.2 0.5",
        "1 0.4 0.5 0.5 0.25 0.6 0.5 0.5 0.75",
        "1 0.4 0.25 0.6 0.3 0.5 0.75",
    ],
)
def test_spellings_of_one_box(root, text):
    put(root / "labels/train/a.txt", text)
    assert read(root) == (BOARDS | {"a": BOX}, "")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 100 50 40 50", "100 looks like pixels"),
        ("1 0.5 0.5 0.2", "found 4 values"),
        ("7 0.5 0.5 0.2 0.5", "class 7 is not among the 3"),
        ("0.5 0.5 0.5 0.2 0.5", "whole number"),
        ("1 0.5 nan 0.2 0.5", "should be a number"),
        ("1 0.5 0.5 -0.2 0.5", "negative"),
        ("1,0,5,0,5,0,2,0,5", "5 looks like pixels"),
        ("see the other file", "should be a number"),
    ],
)
def test_an_ambiguous_row_is_named_by_line(root, row, cause):
    put(root / "labels/train/a.txt", f"1 0.5 0.5 0.2 0.5\n\n{row}\n")
    boards, problems = read(root)
    assert "a" not in boards
    assert "a.txt, line 3: " in problems
    assert cause in problems


def test_a_file_of_words_is_not_a_clean_board(root):
    put(root / "labels/train/a.txt", "to do")
    boards, problems = read(root)
    assert "a" not in boards
    assert "line 1: expected a box, found 'to do'" in problems


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("data.yaml", "names:\n\t2: open\n\t0: short\n\t1: Mouse-Bite"),
        (
            "data.yaml",
            'path: "C:\\Users\\x\\new"\ntrain: "images\\train"\nnames: short, 鼠咬, open',
        ),
        ("pcb.yml", "Names: [\u2018short\u2019, \u2018mousebite\u2019, \u2018open\u2019]"),
        ("classes.txt", "short\r\n\r\nmouse bite\r\n\r\nopen\r\n"),
        ("labels/train/classes.txt", "1: mouse_bite\n0: short\n2: open"),
        ("classes.txt", "Defect classes\nshort\nmouse bite\nopen"),
        ("obj.names", "short\nmouse_bite\nopen"),
    ],
)
def test_places_and_spellings_of_the_class_names(root, file, text):
    (root / "data.yaml").unlink()
    put(root / file, text)
    assert read(root) == (BOARDS, "")


def test_names_in_a_chinese_windows_encoding(root):
    (root / "data.yaml").unlink()
    put(root / "classes.txt", "短路\r\n鼠咬\r\n开路\r\n".encode("gbk"))
    boards, problems = read(root)
    assert boards == BOARDS
    assert "read as GB18030" in problems


def test_names_that_yaml_would_take_for_other_values(root):
    put(root / "data.yaml", 'names: [no, 0402, "l\\xF6t"]')
    assert read_labelled_set(root).classes == ("no", "0402", "löt")


def test_without_names_classes_go_by_number_and_never_by_position(root):
    (root / "data.yaml").unlink()
    boards, problems = read(root)
    assert [label for label, _ in boards["a"]] == ["0", "1"]
    assert "no data.yaml or classes.txt" in problems
    assert read(root, class_map={"0": "short", "1": "mousebite", "2": "open"})[0] == BOARDS


def test_two_lists_of_names_that_differ_are_reported(root):
    put(root / "classes.txt", "spur\nshort")
    assert "classes.txt: its classes differ from" in read(root)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("names: [a, b\nnc: 2", "line 2: not valid YAML"),
        ("names:\n  0: a\n  0: b", "line 3: 0 is given twice"),
        ("names: [[a], b]", "should be a list of names"),
        ("nc: 3", "no `names`"),
        ("names: " + "[" * 900, "limit of 200 levels"),
    ],
    ids=lambda text: text[:20],
)
def test_unreadable_names_stop_the_reading(root, text, message):
    put(root / "data.yaml", text)
    with pytest.raises(DataError, match=f"data.yaml.*{message}"):
        read(root)


@pytest.fixture
def roboflow(tmp_path):
    for split in ("train", "valid", "test"):
        put_image(tmp_path / f"set/{split}/images/1.jpg")
        put(tmp_path / f"set/{split}/labels/1.txt", f"{len(split) - 4} 0.5 0.5 0.2 0.5")
    return tmp_path / "set"


@pytest.mark.parametrize("start", ["../", "D:/datasets/PCB-1/", "/content/PCB/", "E:\\a b\\"])
@pytest.mark.parametrize("named", ["", "data.yaml"])
def test_roboflow_layout_with_any_machines_paths(roboflow, start, named):
    places = f"train: {start}train/images\nval: {start}valid/images\ntest: {start}test/images"
    put(roboflow / "data.yaml", f"{places}\nnames: [short, spur]")
    found = read_labelled_set(roboflow / named)
    assert [(item.splits, item.sample.boxes.labels) for item in found.items] == [
        (("test",), ("short",)),
        (("train",), ("spur",)),
        (("val",), ("spur",)),
    ]
    assert found.losses + found.notes == ()


def test_naming_the_settings_keeps_to_their_splits_and_says_so(roboflow):
    settings = put(roboflow / "data.yaml", "train: train/images\nnames: [short, spur]")
    found = read_labelled_set(settings)
    assert [item.name for item in found.items] == ["train/images/1.jpg"]
    assert "2 labelled images are in none of its splits" in found.losses[0]


def test_one_split_folder_uses_the_names_above_it(roboflow):
    put(roboflow / "data.yaml", "names: [short, spur]")
    assert read(roboflow / "valid") == ({"1": [("spur", BOX[0][1])]}, "")


def test_a_label_never_takes_a_namesake_from_another_split(roboflow):
    put(roboflow / "data.yaml", "names: [short, spur]")
    (roboflow / "test/images/1.jpg").unlink()
    (roboflow / "train/labels/1.txt").unlink()
    assert [item.name for item in read_labelled_set(roboflow).items] == ["valid/images/1.jpg"]


def test_settings_kept_apart_from_the_images(root, tmp_path):
    names = (root / "data.yaml").read_text()
    (root / "data.yaml").unlink()
    assert read(put(tmp_path / "configs/pcb.yaml", f"path: ../set\n{names}")) == (BOARDS, "")


def test_a_doubled_suffix(root):
    (root / "labels/train/a.txt").rename(root / "labels/train/a.jpg.txt")
    assert read(root) == (BOARDS, "")
    (root / "images/train/a.jpg").rename(root / "images/train/a.jpg.jpg")
    assert read(root)[0]["a.jpg"] == BOARDS["a"]


@pytest.mark.parametrize("name", ["test1", "license_plate"])
def test_a_label_that_lost_its_image_is_named_whatever_it_is_called(root, name):
    put(root / f"labels/train/{name}.txt", "1 0.5 0.5 0.2 0.5")
    assert f"its image '{name}' was not found" in read(root)[1]


def test_two_images_for_one_label_are_ambiguous(root):
    put_image(root / "images/train/a.png")
    boards, problems = read(root)
    assert "a" not in boards
    assert "could be images/train/a.jpg or images/train/a.png" in problems
