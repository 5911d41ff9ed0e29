"""`fedaoi qualify` on drawn boards, some of them sorted wrongly on purpose."""

import hashlib
import json
import re
import shutil

import numpy as np
import pytest

from boards.images import encode_image
from boards.synthetic.unnamed import paint_fault
from tests.support.boards import board
from tests.support.data_commands import Command

SIZE_WH = (480, 360)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, ".png"))
    return path


def clean(seed):
    return board(seed, 0, SIZE_WH)[0]


def faulty(seed):
    return board(seed, 6, SIZE_WH)[0]


@pytest.fixture
def command(capsys):
    return Command(capsys)


@pytest.fixture
def golden(tmp_path):
    return save(tmp_path / "golden.png", clean(99))


@pytest.fixture
def data(tmp_path):
    """Four good boards, of which one is rejected, and three defective, of which one escapes."""
    for seed in range(3):
        save(tmp_path / f"data/good/{seed}.png", clean(seed))
    save(tmp_path / "data/good/<b>missorted.png", faulty(3))
    save(tmp_path / "data/etching/1.png", faulty(4))
    save(tmp_path / "data/etching/2.png", faulty(5))
    save(tmp_path / "data/hidden/1.png", clean(6))
    return tmp_path / "data"


def counts(outcome):
    return [outcome[key] for key in ("good", "false_rejects", "defective", "escapes")]


def test_it_counts_the_verdicts_that_inspect_gives(command, data, golden):
    outcome = command.json("qualify", data, "--golden", golden)
    assert counts(outcome) == [4, 1, 3, 1]
    assert outcome["false_reject_bound"] == pytest.approx(0.7514, abs=1e-4)
    assert outcome["escape_bound"] == pytest.approx(0.8646, abs=1e-4)
    assert {name: row["escapes"] for name, row in outcome["faults"].items()} == {
        "etching": 0,
        "hidden": 1,
    }
    lines = command.run("inspect", data, "--golden", golden, "--json", code=1).out.splitlines()
    wrong = {
        row["image"].removeprefix(f"{data}/")
        for row in map(json.loads, lines)
        if ("/good/" in row["image"]) != (row["verdict"] == "pass")
    }
    assert {mistake["image"] for mistake in outcome["mistakes"]} == wrong


def test_errors_stop_a_board_but_broken_files_do_not_lower_the_escape_bound(command, data, golden):
    (data / "good/cut.jpg").write_bytes(encode_image(clean(7))[:3000])
    for number in range(20):
        (data / f"etching/broken-{number}.jpg").write_text("x" * number)
    save(data / "etching/blank.png", np.zeros((360, 480, 3), np.uint8))
    outcome = command.json("qualify", data, "--golden", golden)
    assert counts(outcome) == [5, 2, 24, 1]
    assert outcome["errors"] == {"good": 1, "defective": 21, "defective_unreadable": 20}
    assert outcome["escape_bound"] == pytest.approx(0.7514, abs=1e-4)  # one in four
    assert outcome["escape_bound_without_errors"] == pytest.approx(0.8646, abs=1e-4)


def test_copies_and_the_golden_board_are_left_out_by_content(command, data, golden):
    shutil.copy(golden, data / "good/another-name.png")
    shutil.copy(data / "etching/1.png", data / "etching/again.png")
    shutil.copy(data / "good/0.png", data / "hidden/also-good.png")
    outcome = command.json("qualify", data, "--golden", golden)
    assert counts(outcome) == [3, 1, 3, 1]
    assert {one["image"]: one["why"] for one in outcome["left_out"]} == {
        "good/another-name.png": "reference",
        "etching/again.png": "duplicate",
        "good/0.png": "contradiction",
        "hidden/also-good.png": "contradiction",
    }


def test_a_claim_says_how_many_more_boards_it_needs(command, data, golden):
    arguments = ["qualify", data, "--golden", golden, "--max-false-rejects", "0.8"]
    assert "At most 80% false rejects: shown." in command.run(*arguments).out
    said = command.run(*arguments, "--max-escapes", "5%", code=1).out
    assert "At most 5% escapes: not shown. It needs 90 more defective boards" in said
    assert re.search(r"escapes +3 +1 +33.3% +86.5%", said)


@pytest.mark.parametrize("rate", ["5", "0", "100%", "nan", "1,000ppm", "few"])
def test_a_rate_that_could_be_misread_is_refused(command, tmp_path, rate):
    assert "give a rate" in command.run("qualify", tmp_path, "--max-escapes", rate, code=2).err


def test_a_set_with_nothing_to_count_is_bad_input(command, tmp_path, golden):
    save(tmp_path / "data/good/1.png", clean(99))
    arguments = ["qualify", tmp_path / "data", "--golden", golden]
    assert "no board is left to count: each taught" in command.run(*arguments, code=2).err
    (tmp_path / "data/good/2.png").write_text("not a picture")
    assert "none of the boards could be judged; good/2.png" in command.run(*arguments, code=2).err


def test_the_report_has_the_curve_and_a_picture_of_every_mistake(command, data, golden, tmp_path):
    command.run("qualify", data, "--golden", golden, "--report", tmp_path / "report")
    page = (tmp_path / "report/report.html").read_text()
    figures = re.findall(r"<figure>.*?<img.*?<b>(.*?)</b>", page, re.DOTALL)
    assert figures == ["hidden/1.png", "good/&lt;b&gt;missorted.png"]
    assert "with the operating point" in page
    for setting in ("0.6", "0.2"):  # The curve's points are what those settings really give.
        run = command.json("qualify", data, "--golden", golden, "--confidence", setting)
        row = "<td>{false_rejects} of 4</td><td>{escapes} of 3</td>".format(**run)
        assert f"<td>{setting}</td>{row}" in page


def test_the_report_is_a_record_and_a_board_photographed_twice_counts_once(
    command, golden, tmp_path
):
    pictures = {"A_1": clean(1), "A_2": clean(2), "B_1": clean(3), "C_1": clean(4)}
    pictures["B_2"] = paint_fault(clean(3), "splash", 0)[0]
    for name, picture in pictures.items():
        save(tmp_path / f"mk2/good/{name}.png", picture)
    about = ["--revision", "<C>", "--lot", "L1", "--lot", "L2", "--author", "Ana"]
    arguments = ["qualify", tmp_path / "mk2", "--golden", golden, "--report", tmp_path, *about]
    outcome = command.json(*arguments, "--serial-pattern", "(.)_")
    assert (outcome["good"], outcome["false_rejects"]) == (3, 1)
    agreement = {"boards": 2, "pictures": 4, "agreeing": 1, "score_deviation": None}
    assert outcome["repeatability"] == agreement
    page = (tmp_path / "report.html").read_text()
    assert "<h1>Qualification of mk2</h1>" in page and str(tmp_path) not in page
    for text in ("&lt;C&gt;", "L1, L2", "Carried out by</td><td>Ana", "Good board", "limit"):
        assert text in page
    for path in (golden, *(tmp_path / "mk2/good").iterdir()):
        assert hashlib.sha256(path.read_bytes()).hexdigest() in page
    assert "regular expression" in command.run(*arguments, "--serial-pattern", "(", code=2).err


def test_a_product_taught_from_good_boards_stops_faults_with_no_class(command, tmp_path, backbone):
    for seed in range(8):
        save(tmp_path / f"taught/{seed}.png", clean(seed))
    for seed in range(6, 11):
        save(tmp_path / f"data/ok/{seed}.png", clean(seed))
    for seed in range(3):
        save(tmp_path / f"data/ng/{seed}.png", paint_fault(clean(20 + seed), "splash", seed)[0])
    golden = [
        "--golden",
        tmp_path / "taught",
        "--backbone",
        backbone.parent,
        "--false-rejects",
        "2%",
    ]
    outcome = command.json("qualify", tmp_path / "data", *golden, "--report", tmp_path)
    assert counts(outcome) == [3, 0, 3, 0]
    assert [one["image"] for one in outcome["left_out"]] == ["ok/6.png", "ok/7.png"]
    page = (tmp_path / "report.html").read_text()
    assert "<b>2%, in use</b></td><td>0 of 3</td><td>0 of 3</td>" in page
    assert f"Reference {outcome['reference']}, of 8 good boards" in page
