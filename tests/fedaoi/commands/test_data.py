import shutil

import numpy as np
import pytest

from boards.dataset import read_dataset
from boards.images import read_image
from tests.support.data_commands import Command
from tests.support.label_sets import BOARDS, put, put_image, read, voc, yolo


@pytest.fixture
def fedaoi(capsys):
    return Command(capsys)


@pytest.fixture
def root(tmp_path):
    yolo(tmp_path / "set")
    return tmp_path / "set"


def test_check_counts(fedaoi, root):
    report = fedaoi.json("data", "check", root, "--strict")
    assert (report["images"], report["boxes"], report["problems"]) == (3, 3, [])
    assert report["classes"] == {"short": 1, "mouse_bite": 1, "open_circuit": 1}
    assert report["box_sizes"]["mouse_bite"]["median"] == pytest.approx(34.6)
    assert "3, of which 1 clean" in fedaoi.run("data", "check", root).out


def test_check_finds_copies_across_splits(fedaoi, root):
    original = "a_jpg.rf." + "0" * 32
    for name, source in (("copy", "a"), (original[:-1] + "1", "clean")):
        put(root / f"images/val/{name}.jpg", (root / f"images/train/{source}.jpg").read_bytes())
        put(root / f"labels/val/{name}.txt", "")
    (root / "images/train/clean.jpg").unlink()
    shutil.copy(root / "images/train/bö 1.jpg", root / f"images/train/{original}.jpg")
    (root / "labels/train/clean.txt").rename(root / f"labels/train/{original}.txt")
    same_bytes, same_photo = fedaoi.json("data", "check", root, "--unlabelled-are-clean")[
        "problems"
    ]
    assert "val/copy.jpg (val): a duplicate across splits" in same_bytes
    assert "the same image as images/train/a.jpg" in same_bytes
    assert "made from the same photo" in same_photo
    fedaoi.run("data", "check", root, "--strict", code=1)


def test_check_counts_an_image_in_two_splits_once(fedaoi, root):
    put(root / "data.yaml", (root / "data.yaml").read_text() + "val: images/train")
    report = fedaoi.json("data", "check", root)
    assert report["images"] == 3
    assert "3 images in all are listed in both train and val" in report["problems"][0]


def test_check_finds_small_and_repeated_boxes(fedaoi, tmp_path):
    voc(tmp_path, {"a": [("spur", (10, 10, 16, 16)), *[("short", (50, 50, 70, 70))] * 2]})
    repeated, small = fedaoi.json("data", "check", tmp_path)["problems"]
    assert "the short at (60, 60) is labelled twice" in repeated
    assert "the spur at (13, 13) is too small for the model at scale 1: 6.0 px" in small
    assert fedaoi.json("data", "check", tmp_path, "--scale", 2)["problems"] == [repeated]


def test_check_decodes_only_when_asked(fedaoi, root):
    image = root / "images/train/a.jpg"
    image.unlink()
    whole = put_image(image.with_suffix(".png")).read_bytes()
    put(image.with_suffix(".png"), whole[:100] + bytes(50) + whole[150:])
    assert fedaoi.json("data", "check", root)["problems"] == []
    assert "a.png: the image is" in fedaoi.json("data", "check", root, "--decode")["problems"][0]


def test_a_file_name_cannot_steer_the_terminal(fedaoi, root):
    put(root / "images/train/\x1b[2J.jpg", "")
    assert "\\x1b[2J.jpg: no label" in fedaoi.run("data", "check", root).out


def test_the_contact_sheet_has_a_row_with_a_box_for_each_class(fedaoi, root, tmp_path):
    fedaoi.json("data", "check", root, "--contact-sheet", tmp_path / "sheet.png")
    red = (read_image(tmp_path / "sheet.png") == (60, 60, 255)).all(axis=2)
    assert [row.sum() > 100 for row in np.array_split(red, 4)] == [True, True, True, False]


def test_convert_renames_classes_and_keeps_a_folder_that_is_in_use(fedaoi, root, tmp_path):
    convert = ("data", "convert", root, "--to", "COCO", "--out", tmp_path / "out")
    assert "3 images with 3 boxes" in fedaoi.run(*convert, "--class-map", "short=spur").out
    assert read(tmp_path / "out", class_map={"spur": "short"}) == (BOARDS, "")
    assert "already exists" in fedaoi.run(*convert, code=2).err


def test_synth_is_seeded_and_has_clean_and_golden_boards(fedaoi, tmp_path):
    options = ("--boards", 4, "--designs", 2, "--clean", 0.25, "--classes", "Spur,open")
    for kind in ("yolo", "voc"):
        fedaoi.run("data", "synth", "--out", tmp_path / kind, "--to", kind, *options)
    dataset = read_dataset(tmp_path / "yolo", with_golden=True)
    assert (dataset.classes, dataset.problems) == (("spur", "open_circuit"), ())
    assert sum(not len(sample.boxes) for sample in dataset.samples) == 1
    assert {sample.golden.stem for sample in dataset.samples} == {"design01", "design02"}
    for sample in dataset.samples:
        twin = tmp_path / "voc/JPEGImages" / sample.image.name
        assert twin.read_bytes() == sample.image.read_bytes()


@pytest.mark.parametrize(("option", "value"), [("--size", "9x9"), ("--classes", "dent")])
def test_synth_refuses_what_it_cannot_draw(fedaoi, tmp_path, option, value):
    assert value in fedaoi.run("data", "synth", "--out", tmp_path, option, value, code=2).err
