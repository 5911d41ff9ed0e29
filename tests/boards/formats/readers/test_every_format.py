"""What holds for all eight formats alike."""

import re
import shutil
import unicodedata
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ImageFile

from boards.dataset import read_dataset, read_labelled_set
from boards.errors import DataError
from tests.support.label_sets import (
    BOARDS,
    CLASSES,
    HEIGHT,
    WIDTH,
    WRITERS,
    label_files,
    put,
    put_image,
    read,
)

pytestmark = pytest.mark.parametrize("kind", WRITERS)
seeded = settings(derandomize=True, deadline=None, database=None)

SAVED_AS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n \n" + text.replace("\n", " \n\n") + "\n",
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "upper case": str.upper,
    "spaces in classes": lambda text: text.replace("mouse_bite", "Mouse Bite"),
    "aliases": lambda text: text.replace("mouse_bite", "mousebite").replace("open_circuit", "open"),
    "another machine's paths": lambda text: text.replace("images/", "D:/AOI/old/images/"),
}


@pytest.fixture
def root(tmp_path, kind):
    WRITERS[kind](tmp_path / "set")
    return tmp_path / "set"


def test_is_detected_and_read(root, kind):
    assert read(root) == (BOARDS, "")
    assert read_labelled_set(root).formats == (kind,)


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_same_result(root, form):
    for path in label_files(root):
        head, text = re.fullmatch(r"(<\?xml.*?>)?(.*)", path.read_text(), re.DOTALL).groups("")
        put(path, SAVED_AS[form](text if form == "upper case" else head + text))
    boards, problems = read(root)
    assert boards == BOARDS
    # One accent does not settle which Western code page it is, and the guess is reported.
    assert not problems or (form == "Windows-1252" and problems.endswith("save it as UTF-8"))


def test_backslashes_in_paths(root):
    for path in label_files(root):
        slash = "\\\\" if path.suffix == ".json" else "\\"
        put(path, path.read_text().replace("images/", f"C:{slash}new{slash}images{slash}"))
    assert read(root) == (BOARDS, "")


def test_upper_case_suffixes_and_stray_files(root):
    for path in list(root.rglob("*.*")):
        put(path.with_name(f"._{path.name}"), b"\0\5\x16\7")
        put(root / "__MACOSX" / path.name, b"\0")
        put(path.with_name("Thumbs.db"), b"\0")
        path.rename(path.with_suffix(path.suffix.upper()))
    put(root / "README.roboflow.txt", "Exported on 1 2 2024 with 3 4 5 images")
    put(root / ".ipynb_checkpoints/a-checkpoint.json", "{")
    assert read(root) == (BOARDS, "")


def test_a_zip_reads_like_its_folder(root, tmp_path):
    archive = shutil.make_archive(tmp_path / "export", "zip", tmp_path, "set")
    assert read(tmp_path / archive) == (BOARDS, "")


def test_a_missing_image_and_a_missing_label_are_named(root):
    image = next(path for path in root.rglob("bö*.jpg") if "_temp" not in path.name)
    image.rename(image.with_name("other.jpg"))
    boards, problems = read(root)
    assert boards == {"a": BOARDS["a"], "clean": []}
    assert re.search(r"its image '.*bö 1.*' was not found", problems)
    assert "other.jpg: no label was found" in problems


def test_a_truncated_image_is_named(root):
    image = next(path for path in root.rglob("a*.jpg") if "_temp" not in path.name)
    put(image, image.read_bytes()[:-300])
    boards, problems = read(root)
    assert "a" not in boards
    assert f"{image.name}: the JPEG is truncated" in problems


def test_a_box_slightly_past_the_edge_is_clipped(tmp_path, kind):
    WRITERS[kind](tmp_path, {"a": [("short", (-0.5, 70, 30, 100.5)), ("short", (170, 0, 204, 9))]})
    boards, problems = read(tmp_path)
    assert boards == {"a": [("short", (0, 70, 30, 100)), ("short", (170, 0, 200, 9))]}
    assert problems.endswith("4 px past the edge; clipped")
    assert "\n" not in problems


def test_a_box_outside_costs_its_image_so_that_no_defect_trains_as_background(tmp_path, kind):
    WRITERS[kind](tmp_path, BOARDS | {"b": [("short", (1, 1, 9, 9)), ("short", (220, 9, 260, 40))]})
    boards, problems = read(tmp_path)
    assert boards == BOARDS
    assert re.fullmatch(r".*\.\w+, .*\d.*: the box .* outside the 200x100 image; .*", problems)


@pytest.mark.parametrize("others", [[], BOARDS["a"]])
def test_a_box_with_no_area_costs_its_image(tmp_path, kind, others):
    WRITERS[kind](tmp_path, BOARDS | {"b": [*others, ("short", (20, 20, 20, 30))]})
    boards, problems = read(tmp_path)
    assert boards == BOARDS
    assert "has no area; the image is left out" in problems


def test_too_many_boxes_are_refused(root, kind, monkeypatch):
    monkeypatch.setattr("boards.formats.limits.BOXES_PER_IMAGE", 1)
    boards, problems = read(root)
    assert "a" not in boards
    assert "the limit of 1 boxes" in problems


def test_no_pixels_are_loaded(root, monkeypatch):
    def refuse(*_):
        raise AssertionError("pixels were loaded")

    monkeypatch.setattr(ImageFile.ImageFile, "load", refuse)
    monkeypatch.setattr("cv2.imdecode", refuse)
    assert len(read_dataset(root).samples) == len(BOARDS)


def span(side):
    quarters = st.lists(st.integers(0, side * 4), min_size=2, max_size=2, unique=True)
    return quarters.filter(lambda ends: abs(ends[0] - ends[1]) > 8).map(sorted)


boxes = st.builds(
    lambda label, xs, ys: (label, (xs[0] / 4, ys[0] / 4, xs[1] / 4, ys[1] / 4)),
    st.sampled_from(CLASSES),
    span(WIDTH),
    span(HEIGHT),
)


@settings(seeded, max_examples=12)
@given(drawn=st.lists(st.lists(boxes, max_size=4), min_size=1, max_size=2))
def test_any_boxes_are_read_back(tmp_path_factory, kind, drawn):
    root = tmp_path_factory.mktemp("drawn")
    boards = {f"board.{at}": boxes for at, boxes in enumerate(drawn)}
    WRITERS[kind](root, boards)
    assert read(root) == (boards, "")


JUNK = st.sampled_from(
    ["", "null", "[]", "{}", '""', "-1", "1e999", "NaN", "true", "[[1]]", '"x"', "<a/>", "\n", ","]
)


@settings(seeded, max_examples=70)
@given(data=st.data())
def test_damage_never_crashes_and_never_loses_an_image_silently(tmp_path_factory, kind, data):
    root = tmp_path_factory.getbasetemp() / f"damaged-{kind}"
    if not root.exists():
        WRITERS[kind](root)
    path = data.draw(st.sampled_from([path for path in label_files(root) if path.stat().st_size]))
    clean = path.read_bytes()
    values = re.finditer(rb'"[^"]*"|[\w.]+|\[[^][]*\]|\{[^{}]*\}', clean)
    start, end = data.draw(st.sampled_from([value.span() for value in values]))
    junk = data.draw(JUNK.map(str.encode) | st.binary(max_size=4))
    put(path, clean[:start] + junk + clean[end:])
    try:
        with suppress(DataError):
            boards, problems = read(root)
            assert problems or boards.keys() == BOARDS.keys()
            for _, (left, top, right, bottom) in (
                box for boxes in boards.values() for box in boxes
            ):
                assert 0 <= left <= right <= WIDTH
                assert 0 <= top <= bottom <= HEIGHT
    finally:
        put(path, clean)


def test_an_unlabelled_golden_folder_is_no_problem(root):
    put_image(root / "golden/a.jpg")
    assert read(root) == (BOARDS, "")
