"""A model's boxes are no labels until a person has accepted them."""

import pytest

from tests.support.data_commands import Command
from tests.support.label_sets import BOARDS, WRITERS, edit, put, put_image, read

PREDICTION = "short 0.8 0.8 0.1 0.1 0.6\n"


def cvat_with_source(root, source):
    WRITERS["cvat"](root)
    edit(root / "annotations.xml", '<box label="short"', f'<box source="{source}" label="short"')


@pytest.mark.parametrize(("source", "kept"), [("auto", ["bö 1"]), ("semi-auto", list(BOARDS))])
def test_neither_a_models_boxes_nor_its_silence_count(tmp_path, source, kept):
    cvat_with_source(tmp_path, source)
    assert list(read(tmp_path, unlabelled_are_clean=True)[0]) == kept


def test_a_models_track_is_no_label(tmp_path):
    box = '<box frame="{}" xtl="5" ytl="5" xbr="30" ybr="30"/>'
    tracks = ""
    for frame, source in enumerate(("auto", "manual")):
        put_image(tmp_path / f"frame_00000{frame}.png")
        tracks += f'<track label="short" source="{source}">{box.format(frame)}</track>'
    put(tmp_path / "annotations.xml", f"<annotations>{tracks}</annotations>")
    assert list(read(tmp_path)[0]) == ["frame_000001"]


def test_a_submitted_task_accepts_the_predictions_in_it(tmp_path):
    WRITERS["label-studio"](tmp_path)
    edit(tmp_path / "project-3.json", '"value"', '"score": 0.4, "origin": "prediction", "value"')
    assert read(tmp_path) == (BOARDS, "")


def test_predictions_beside_a_persons_labels_cost_no_image(tmp_path):
    WRITERS["coco"](tmp_path)
    for name in BOARDS:
        put(tmp_path / f"labels/{name}.txt", PREDICTION)
    boards, problems = read(tmp_path)
    assert boards == BOARDS and "made by a model" in problems


def test_convert_makes_labels_of_predictions_that_were_checked(tmp_path, capsys):
    cvat_with_source(tmp_path / "in", "auto")
    options = ("--to", "coco", "--out", tmp_path / "out", "--accept-predictions")
    Command(capsys).run("data", "convert", tmp_path / "in", *options)
    assert read(tmp_path / "out") == (BOARDS, "")
