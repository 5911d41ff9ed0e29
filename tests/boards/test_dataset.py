import cProfile
import pstats

import pytest
from PIL import Image

from boards.dataset import read_dataset, read_labelled_set
from boards.errors import DataError
from boards.formats.entries import Format
from boards.images import read_image
from tests.support.label_sets import (
    BOARDS,
    coco,
    deeppcb,
    edit,
    put,
    put_image,
    read,
    voc,
    yolo,
)


def test_an_unknown_class_is_kept_and_named(tmp_path):
    voc(tmp_path, {"a": [("Cold Joint", (1, 2, 30, 40))]})
    dataset = read_dataset(tmp_path)
    assert dataset.classes == dataset.samples[0].boxes.labels == ("cold_joint",)
    assert "cold_joint (1)" in dataset.problems[0]
    assert read_dataset(tmp_path, known_classes=["ColdJoint"]).problems == ()


def test_boxes_that_the_map_leaves_out_are_counted(tmp_path):
    voc(tmp_path)
    boards, problems = read(tmp_path, class_map={"short": ""})
    assert boards["a"] == BOARDS["a"][1:]
    assert "1 boxes are left out" in problems


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_without_the_exif_turn_land_on_their_defect(tmp_path, orientation):
    voc(tmp_path, {"a": [("short", (10, 20, 50, 40))]})
    picture, exif = Image.new("L", (200, 100)), Image.Exif()
    picture.paste(255, (10, 20, 50, 40))
    exif[0x0112] = orientation
    picture.save(tmp_path / "JPEGImages/a.jpg", exif=exif)
    [sample] = read_dataset(tmp_path).samples
    left, top, right, bottom = sample.boxes.xyxy[0].astype(int)
    assert read_image(sample.image)[top:bottom, left:right].min() > 200


def test_hripcb_layout_gives_designs_and_golden_boards(tmp_path):
    voc(tmp_path, {"01_short_01": BOARDS["a"], "04_short_01": []})
    (tmp_path / "JPEGImages").rename(put(tmp_path / "images/x", "").with_name("Short"))
    golden = put_image(tmp_path / "PCB_USED/01.JPG")
    dataset = read_dataset(tmp_path, with_golden=True)
    assert [(one.group, one.golden) for one in dataset.samples] == [("01", golden), ("04", None)]
    assert "1 images have no golden board" in dataset.problems[0]
    assert [one.golden for one in read_dataset(tmp_path).samples] == [None, None]


def test_deeppcb_templates(tmp_path):
    deeppcb(tmp_path)
    samples = read_dataset(tmp_path, with_golden=True).samples
    assert [one.golden.name for one in samples] == [f"{name}_temp.jpg" for name in BOARDS]


def test_asking_for_golden_boards_that_are_not_there(tmp_path):
    voc(tmp_path)
    with pytest.raises(DataError, match="no golden boards"):
        read_dataset(tmp_path, with_golden=True)


def test_a_set_in_two_formats_counts_each_image_once(tmp_path):
    coco(tmp_path)
    voc(tmp_path / "other")
    (tmp_path / "other/Annotations").rename(tmp_path / "xmls")
    (tmp_path / "other").rename(tmp_path / ".gone")
    assert read(tmp_path) == (BOARDS, "")
    edit(tmp_path / "xmls/a.xml", "short", "spur")
    boards, problems = read(tmp_path)
    assert boards == BOARDS
    assert "a.xml: images/a.jpg has other boxes in annotations/instances.json" in problems
    assert read_labelled_set(tmp_path, only=Format.VOC).box_counts["spur"] == 1


@pytest.mark.parametrize("part", ["annotations", "annotations/instances.json"])
def test_naming_only_the_labels_finds_the_images_beside_them(tmp_path, part):
    coco(tmp_path)
    assert read(tmp_path / part) == (BOARDS, "")


def test_labels_without_images_can_be_counted_but_not_trained_on(tmp_path):
    coco(tmp_path)
    (tmp_path / "images").rename(tmp_path / ".gone")
    assert read_labelled_set(tmp_path).box_counts.total() == 3
    with pytest.raises(DataError, match="none of the 3 labelled images was found"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [("none", "no such file"), ("", "no labels were found"), ("a.jpg", "not a data set")],
)
def test_what_is_not_a_data_set(tmp_path, name, message):
    put_image(tmp_path / "a.jpg")
    with pytest.raises(DataError, match=message):
        read_dataset(tmp_path / name)


@pytest.mark.parametrize("write", [yolo, coco])
def test_work_grows_linearly_even_when_every_folder_repeats_the_names(tmp_path, write):
    """Counts calls, since a clock would depend on the machine's load."""

    def calls(folders):
        for folder in range(folders):
            write(tmp_path / str(folders) / str(folder))
        with cProfile.Profile() as profile:
            assert len(read_dataset(tmp_path / str(folders)).samples) == 3 * folders
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(80) < 8.4 * calls(10)


@pytest.mark.parametrize(
    ("data", "split", "images", "boxes"),
    [
        ("hripcb", None, 573, 2350),
        ("deeppcb", "deeppcb/test.txt", 500, 3140),
        ("label-exports/cvat", None, 12, 125),
        ("label-exports/coco/street_instances.json", None, 12, 100),
        ("label-exports/coco/labelme2coco_annotations.json", None, 3, 12),
        ("label-exports/label_studio/data_obb.json", None, 3, 25),
        ("label-exports/label_studio/data_polygons.json", None, 1, 1),
        ("label-exports/labelme", None, 3, 9),
    ],
)
def test_public_data(shared_data, data, split, images, boxes):
    found = read_labelled_set(shared_data / data, split=split and shared_data / split)
    assert (len(found.items), found.box_counts.total(), found.losses) == (images, boxes, ())
