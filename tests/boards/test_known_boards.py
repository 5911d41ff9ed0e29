"""Telling good boards from defective ones by folder and by label."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from boards.errors import DataError
from boards.images import encode_image
from boards.known_boards import read_known_boards
from boards.sorted_folders import FolderNames

PICTURE = encode_image(np.zeros((40, 40, 3), np.uint8), ".png")
SHORT = "0 0.5 0.5 0.2 0.2"


def lay_out(folder, pictures, texts=None):
    files = dict.fromkeys(pictures, PICTURE) | {k: v.encode() for k, v in (texts or {}).items()}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def faults(path, **options):
    return {
        board.name: ",".join(board.faults) for board in read_known_boards(path, **options).boards
    }


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("good", "bad"),
        ("OK", "NG"),
        ("Pass", "FAIL"),
        ("ok", "not ok"),
        ("01_Good boards", "02_no-good"),
        ("defect-free", "defective"),
        ("no_defects", "non-conforming"),
        ("Normal", "Anomaly"),
    ],
)
def test_the_usual_names_of_two_folders(tmp_path, good, bad):
    expected = {f"{good}/1.png": "", f"{good}/lot 7/2.PNG": "", f"{bad}/1.png": bad}
    assert faults(lay_out(tmp_path, expected)) == expected


def test_a_folder_for_each_fault_beside_good_or_inside_bad(tmp_path):
    beside = {"good/1.png": "", "bad_solder/1.png": "bad_solder", "hair/monday/1.png": "hair"}
    inside = {"ok/1.png": "", "ng/hair/1.png": "hair", "ng/2.png": "ng"}
    assert faults(lay_out(tmp_path / "a", beside)) == beside
    assert faults(lay_out(tmp_path / "b", inside)) == inside


def test_mvtec_is_read_as_its_test_folder_with_its_masks(tmp_path):
    mask = "ground_truth/cut/000_mask.png"
    pictures = ["train/good/000.png", "test/good/000.png", "test/cut/000.png", mask]
    root = lay_out(tmp_path / "part", pictures, {"readme.txt": "Parts", "license.txt": "Mine"})
    assert faults(root) == {"test/good/000.png": "", "test/cut/000.png": "cut"}
    assert "Only test/ counts, not train/." in read_known_boards(root).notes
    assert faults(root, split=Path("train")) == {"train/good/000.png": ""}
    assert faults(root / "train" / "good") == {"000.png": ""}
    zipped = Path(shutil.make_archive(tmp_path / "set", "zip", tmp_path, "part"))
    assert faults(zipped) == {"part/test/good/000.png": "", "part/test/cut/000.png": "cut"}
    for data in (root, root / "test"):
        assert [board.mask for board in read_known_boards(data).boards] == [root / mask, None]


def test_what_is_no_board_is_passed_over_and_what_cannot_be_read_is_not(tmp_path):
    counted = {"good/1.png": "", "bad/1.png": "bad", "bad/2.gif": "bad"}
    others = ["bad/1_mask.png", "bad/._1.png", "good/@eaDir/1.png", "mine/1.png", "stray.png"]
    lay_out(tmp_path, [*counted, *others], {"results.csv": "serial,verdict\n1,ok"})
    assert faults(tmp_path, skip=[tmp_path / "mine"]) == counted
    (problem,) = read_known_boards(tmp_path, skip=[tmp_path / "mine"]).problems
    assert "stray.png" in problem


@pytest.mark.parametrize(
    ("pictures", "message"),
    [
        (["1.png"], "sort them into good/ and bad/"),
        (["gut/1.png", "schlecht/1.png"], "say what gut/, schlecht/ hold with --good"),
        (["good/1.png", "bad/1.png", "unsure/1.png"], "unsure: its name does not tell"),
        (["good/1.png", "good after rework/1.png"], "rework: its name does not tell"),
        (["good/1.png", "test/1.png"], "test: its name does not tell"),
        (["good/1.png", "hair/ok/1.png"], "says both good and defective"),
        (["a/test/good/1.png", "b/test/good/1.png"], "name one of a/, b/"),
        ([], "holds no pictures"),
    ],
)
def test_a_folder_that_could_be_either_is_never_guessed(tmp_path, pictures, message):
    with pytest.raises(DataError, match=message):
        read_known_boards(lay_out(tmp_path, pictures))


def test_the_user_may_say_what_a_folder_holds(tmp_path):
    expected = {"良品/1.png": "", "傷/1.png": "傷", "bad/1.png": "bad"}
    lay_out(tmp_path, expected)
    assert faults(tmp_path, folder_names=FolderNames((f"{tmp_path}/良品/",), ("傷",))) == expected
    with pytest.raises(DataError, match="no folder typo holds pictures"):
        read_known_boards(tmp_path, folder_names=FolderNames(("良品", "typo"), ("傷",)))


def test_in_a_labelled_set_a_board_with_no_box_is_good(tmp_path):
    labels = {"labels/a.txt": SHORT, "labels/b.txt": "", "classes.txt": "short"}
    lay_out(tmp_path, ["images/a.png", "images/b.png", "images/c.png"], labels)
    assert faults(tmp_path) == {"images/a.png": "short", "images/b.png": ""}
    assert "c.png: no label was found" in read_known_boards(tmp_path).problems[0]


def test_the_name_of_the_whole_set_gives_way_to_its_labels_and_folders(tmp_path):
    labels = {"labels/a.txt": SHORT, "labels/b.txt": "", "classes.txt": "short"}
    labelled = lay_out(tmp_path / "pcb_defects", ["images/a.png", "images/b.png"], labels)
    assert faults(labelled) == {"images/a.png": "short", "images/b.png": ""}
    nested = {"may/good/1.png": "", "may/hair/1.png": "hair"}
    assert faults(lay_out(tmp_path / "faults", nested)) == nested


def test_labels_name_the_faults_of_sorted_boards_and_may_not_contradict_them(tmp_path):
    labels = {"bad/a.txt": SHORT, "good/d.txt": SHORT, "classes.txt": "short"}
    lay_out(tmp_path, ["bad/a.png", "bad/b.png", "good/c.png", "good/d.png"], labels)
    assert faults(tmp_path) == {"bad/a.png": "short", "bad/b.png": "bad", "good/c.png": ""}
    assert read_known_boards(tmp_path).problems == (
        "good/d.png: its label says short and its folder does not, so it is left out",
    )


def test_every_file_among_sorted_boards_is_counted_or_named(tmp_path):
    counted = {"good/1.png": "", "bad/1.jfif": "bad", "bad/2": "bad", "bad/3.heif": "bad"}
    lay_out(tmp_path, counted, {"bad/4.mp4": "film"})
    assert faults(tmp_path) == counted
    assert read_known_boards(tmp_path).notes[-1].endswith("left out: bad/4.mp4")


def photographs_and_masks(folder, photographs, masks):
    photograph = np.random.default_rng(0).integers(0, 255, (40, 40, 3), np.uint8)
    mask = np.zeros_like(photograph)
    mask[10:20, 10:20] = 255
    for names, picture in ((photographs, photograph), (masks, mask)):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(encode_image(picture, ".png"))
    return folder


@pytest.mark.parametrize(
    "mask",
    ["dent_mask/1.png", "annotations/1.png", "Masken/1.png", "dent/gt/1.png", "dent/1_gt.png"],
)
def test_masks_are_no_boards_whatever_their_folder_is_called(tmp_path, mask):
    boards = {"good/2.png": "", "dent/1.png": "dent", "solder_mask/3.png": "solder_mask"}
    assert faults(photographs_and_masks(tmp_path, boards, [mask])) == boards


def test_a_folder_that_may_hold_labels_must_be_named(tmp_path):
    scans = photographs_and_masks(tmp_path / "scans", [], ["good/1.png", "dent/2.png"])
    assert faults(scans) == {"good/1.png": "", "dent/2.png": "dent"}
    with pytest.raises(DataError, match="dent_mask: its name does not tell"):
        faults(photographs_and_masks(scans, [], ["dent_mask/2.png"]))
    drawn = ["good/1.png", "dent/2.png", "annotations/2.png"]
    with pytest.raises(DataError, match="annotations: its name does not tell"):
        faults(photographs_and_masks(tmp_path / "drawn", drawn, []))
    named = photographs_and_masks(tmp_path / "named", ["a/1.png", "b/2.png", "c/2.png"], [])
    with pytest.raises(DataError, match="c: its name does not tell"):
        faults(named, folder_names=FolderNames(("a",), ("b",)))
