import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from boards.boxes import Boxes
from boards.dataset import Item, LabelledSet, read_labelled_set
from boards.errors import DataError
from boards.formats.entries import Format
from boards.formats.writing.folder import write_set
from boards.samples import Sample
from tests.support.label_sets import BOARDS, boards_of, deeppcb, put, put_image, read, voc

KINDS = [Format.YOLO, Format.COCO, Format.VOC, Format.CVAT]


def convert(source, out, kind):
    write_set(read_labelled_set(source), out, kind)
    return out


@settings(derandomize=True, deadline=None, database=None, max_examples=15)
@given(
    shares=st.lists(st.tuples(*[st.floats(0, 0.5)] * 2, *[st.floats(0.01, 0.5)] * 2), max_size=5),
    label=st.sampled_from(["short", "no", "1e3", "a&b<c>", "löt:_'x'", "划痕"]),
    order=st.permutations(KINDS),
)
def test_a_trip_through_every_format_keeps_every_box(tmp_path_factory, shares, label, order):
    root, size = tmp_path_factory.mktemp("trip"), (9001, 17)
    xyxy = [np.multiply((x, y, x + w, y + h), size * 2) for x, y, w, h in shares]
    sample = Sample(put_image(root / "a.jpg", size), Boxes.of(xyxy, [label] * len(xyxy)))
    found = LabelledSet((Item(sample, "a.jpg", size),), (label,))
    for kind in order:
        write_set(found, root / kind, kind)
        found = read_labelled_set(root / kind)
        assert found.formats == (kind,)
    [item] = found.items
    assert item.sample.boxes.labels == sample.boxes.labels
    np.testing.assert_allclose(item.sample.boxes.xyxy, sample.boxes.xyxy, atol=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_splits_and_golden_boards_survive(tmp_path, kind):
    deeppcb(tmp_path / "in")
    put(tmp_path / "in/trainval.txt", "group1/1/a.jpg group1/1_not/a.txt\ngroup1/1/clean.jpg")
    put(tmp_path / "in/test.txt", "bö 1_test")
    before = read_labelled_set(tmp_path / "in")
    after = read_labelled_set(convert(tmp_path / "in", tmp_path / "out", kind))

    def facts(found):
        samples = [(item.splits, item.sample) for item in found.items]
        return {one.image.name: (splits, one.golden.read_bytes()) for splits, one in samples}

    assert before.split_counts == {"train": 2, "test": 1}
    assert facts(after) == facts(before)
    assert read(tmp_path / "out") == (BOARDS, "")


@pytest.mark.parametrize("kind", KINDS)
def test_namesakes_do_not_overwrite_each_other(tmp_path, kind):
    boxes = [[("short", (left, 0, right, 9))] for left, right in pairwise(range(0, 60, 10))]
    for at, name in enumerate(("a", "A", "a", "a_2", "classes")):
        voc(tmp_path / f"in/{at}", {name: boxes[at]})
    boards, problems = read(convert(tmp_path / "in", tmp_path / "out", kind))
    assert (sorted(boards.values()), problems) == (boxes, "")


def test_a_photo_that_exif_turns_is_written_upright(tmp_path):
    voc(tmp_path / "in", {"a": BOARDS["a"]})
    exif = Image.Exif()
    exif[0x0112] = 6
    put_image(tmp_path / "in/JPEGImages/a.jpg", (100, 200), exif=exif)
    [item] = read_labelled_set(convert(tmp_path / "in", tmp_path / "out", Format.COCO)).items
    with Image.open(item.sample.image) as image:
        assert image.size == (200, 100)
    assert boards_of([item.sample]) == {"a": BOARDS["a"]}


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(tmp_path):
    voc(tmp_path / "in")
    found = read_labelled_set(tmp_path / "in")
    with pytest.raises(DataError, match="already exists"):
        write_set(found, tmp_path / "in", Format.YOLO)
    sample = Sample(found.items[0].sample.image, Boxes.of(), golden=tmp_path / "gone.jpg")
    with pytest.raises(DataError, match="No such file"):
        write_set(LabelledSet((Item(sample, "a.jpg", (9, 9)),), ()), tmp_path / "out", Format.VOC)
    assert list(tmp_path.iterdir()) == [tmp_path / "in"]


def test_pycocotools_opens_the_coco(tmp_path):
    voc(tmp_path / "in")
    out = convert(tmp_path / "in", tmp_path / "out", Format.COCO)
    coco = COCO(out / "annotations/instances.json")
    assert all((out / "images" / image["file_name"]).is_file() for image in coco.imgs.values())
    assert [(coco.cats[one["category_id"]]["name"], one["bbox"]) for one in coco.imgToAnns[1]] == [
        ("short", [10.5, 20, 39.5, 40.25]),
        ("mouse_bite", [120, 10, 40, 30]),
    ]


OPEN_WITH_ULTRALYTICS = """
import sys
import models.networks.offline
from ultralytics.data import YOLODataset, utils

utils.check_font = lambda *_: None  # It would fetch one.
data = utils.check_det_dataset(sys.argv[1], autodownload=False)
sets = [YOLODataset(data[split], data=data, augment=False) for split in ("train", "val")]
labels = [label for one in sets for label in one.labels]
print(len(labels), *sorted(data["names"][int(c)] for label in labels for c in label["cls"][:, 0]))
"""


def test_ultralytics_opens_the_yolo(tmp_path):
    voc(tmp_path / "in")
    out = convert(tmp_path / "in", tmp_path / "out", Format.YOLO)
    command = [sys.executable, "-P", "-c", OPEN_WITH_ULTRALYTICS, out / "data.yaml"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "3 mouse_bite open_circuit short"


def test_pictures_that_other_tools_do_not_read_get_a_usual_format(tmp_path):
    picture = Image.new("RGB", (200, 100), "teal")
    for name in ("a.jfif", "b.ppm"):
        picture.save(tmp_path / name)
    put(tmp_path / "boxes.csv", "a.jfif,1,2,30,40,short\nb.ppm,1,2,30,40,short")
    images = convert(tmp_path, tmp_path / "out", Format.CVAT) / "images"
    assert (images / "a.jpg").read_bytes() == (tmp_path / "a.jfif").read_bytes()
    with Image.open(images / "b.png") as written:
        assert (written.format, written.tobytes()) == ("PNG", picture.tobytes())
