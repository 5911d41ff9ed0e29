"""Whatever happens to a set, it gives the same boxes or a problem that names what happened."""

import re
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boards.dataset import read_labelled_set
from boards.errors import DataError
from boards.formats import readers
from boards.formats.entries import Entry, Mark
from boards.formats.readers.label_file import LabelReader
from tests.support.data_commands import Command
from tests.support.label_sets import BOARDS, WRITERS, boards_of, put, put_image, read


def drop(path, _data):
    path.unlink()


def empty(path, _data):
    # An empty text is how YOLO and DeepPCB say "clean", so a failed save is given zeros.
    put(path, b"\0" * 16 if path.suffix == ".txt" else b"")


def cut_short(path, data):
    """Inside a row, since a list that lost whole rows looks complete."""
    content = path.read_bytes()
    rows = list(re.finditer(rb"[^\n]{12,}", content))
    if rows:
        put(path, content[: data.draw(st.sampled_from(rows)).start() + 6])


def spoil_a_number(path, data):
    content = path.read_bytes()
    numbers = list(re.finditer(rb'(?<=[ >,"\[])\d+\.\d+|(?<=[ >,"\[])\d\d\d?\b', content))
    if numbers and path.suffix != ".jpg":
        start, end = data.draw(st.sampled_from(numbers)).span()
        put(path, content[:start] + data.draw(st.sampled_from([b"x", b"null"])) + content[end:])


def move_to_another_lot(path, _data):
    (path.parent / "lot9").mkdir()
    path.rename(path.parent / "lot9" / path.name)


@pytest.mark.parametrize("kind", WRITERS)
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(data=st.data())
def test_one_damage_gives_the_same_boxes_or_is_named(tmp_path_factory, kind, data):
    root = tmp_path_factory.getbasetemp() / f"accounted-{kind}"
    shutil.rmtree(root, ignore_errors=True)
    WRITERS[kind](root)
    path = data.draw(st.sampled_from(sorted(root.rglob("*.*"))))
    harms = st.sampled_from([drop, empty, cut_short, spoil_a_number, move_to_another_lot])
    data.draw(harms)(path, data)
    try:
        found = read_labelled_set(root)
    except DataError as error:
        assert path.name in str(error) or not path.exists()
        return
    boards = boards_of(item.sample for item in found.items)
    problems = "\n".join((*found.losses, *found.notes))
    if boards != BOARDS:
        assert path.stem.removesuffix("_test") in problems
    if path.name != "data.yaml":  # Without it, classes go by their numbers.
        assert all(boxes == BOARDS[name] for name, boxes in boards.items())
    files = [file for file in root.rglob("*") if file.is_file()]
    assert found.account.files_used + len(found.account.unused_files) == len(files)


@pytest.mark.parametrize("zipped", [False, True])
def test_the_check_gives_a_reason_for_each_unused_file_and_mark(tmp_path, capsys, zipped):
    WRITERS["voc"](root := tmp_path / "set")
    put(root / "Annotations/clean.xml", "")
    put_image(root / "JPEGImages/new.jpg")
    for name in ("README.txt", "run.py", ".DS_Store", "JPEGImages/b.heif"):
        put(root / name, "x")
    data = shutil.make_archive(root, "zip", root) if zipped else root
    report = Command(capsys).json("data", "check", data, "--class-map", "mouse_bite=")
    causes = {
        ".DS_Store": "hidden",
        "Annotations/clean.xml": "it is empty",
        "JPEGImages/b.heif": "save it as PNG",
        "JPEGImages/clean.jpg": "Annotations/clean.xml",
        "JPEGImages/new.jpg": "no label",
        "README.txt": "holds no labels",
        "run.py": "neither an image",
    }
    assert report["unused_files"].keys() == causes.keys()
    assert all(cause in report["unused_files"][file] for file, cause in causes.items())
    assert (report["files_used"], report["unused_marks"]) == (4, {"left out by the class map": 1})


def test_commands_show_the_checks_summary_before_they_start(tmp_path, capsys):
    WRITERS["yolo"](root := tmp_path / "set")
    (root / "labels/train/clean.txt").unlink()
    put(config := tmp_path / "agent.toml", 'name = "a"\nstate_dir = "state"\n')
    command, flag = Command(capsys), "--unlabelled-are-clean"
    summary = command.json("data", "check", root, flag)["summary"]
    assert summary == "Read yolo: 3 images, of which 1 clean, with 3 boxes, from 6 of 6 files."
    assert summary in command.run("labels", "import", root, flag, "--config", config).err
    assert summary in command.run("qualify", root, flag, code=2).err  # noise is no board


def test_a_new_format_is_one_reader(tmp_path, monkeypatch):
    def entries(file):
        image, label, *corners = file.text.split("|")
        yield Entry("piped", file.name, (image,), [Mark(label, tuple(map(int, corners)), "line 1")])

    piped = LabelReader("piped", (".pipe",), lambda _: True, entries)
    monkeypatch.setattr(readers, "READERS", (*readers.READERS, piped))
    monkeypatch.setattr(readers, "LABEL_SUFFIXES", readers.LABEL_SUFFIXES | {".pipe"})
    put(tmp_path / "set.pipe", "a.jpg|short|1|2|30|40")
    put_image(tmp_path / "a.jpg")
    assert read(tmp_path) == ({"a": [("short", (1, 2, 30, 40))]}, "")
