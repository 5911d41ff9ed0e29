"""train, export, evaluate and inspect, as a user calls them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from boards.images import encode_image, read_image
from fileio.hashing import file_hash
from models.evaluation.training_pictures import read_training_pictures
from models.folder import STARTER, ModelFolder
from tests.support.boards import board
from tests.support.data_commands import Command


@pytest.fixture
def fedaoi(capsys):
    return Command(capsys)


@pytest.fixture
def data(tmp_path, fedaoi):
    options = ("--boards", 12, "--designs", 1, "--size", "320x256", "--classes", "spur,short")
    fedaoi.run("data", "synth", "--out", tmp_path / "data", *options)
    return tmp_path / "data"


def write(path, defects):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode_image(board(1 + defects, defects)[0]))
    return path


def test_train_then_evaluate_then_export(fedaoi, data, tmp_path):
    out = tmp_path / "model"
    output = fedaoi.run("train", data, "--out", out, "--steps", 10, "--no-int8", "--threads", 1)
    assert "pin_hole: the new model will not find those" in output.err
    manifest = ModelFolder.open(out).manifest
    assert (manifest.classes, manifest.scale) == (("short", "spur"), 1)
    learnt = {file_hash(image) for image in (data / "images/train").iterdir()}
    assert read_training_pictures(out) == learnt and manifest.metrics["training"]["boards"] == 9
    assert manifest.parent == ModelFolder.open(STARTER).manifest.id
    assert len((out / "curves.csv").read_text().splitlines()) == 11
    assert not list(tmp_path.glob("*.checkpoint"))

    scores = fedaoi.json("evaluate", data, "--model", out, "--report", tmp_path / "report")
    assert scores["images"] == len(list((data / "images/val").iterdir())) == 3
    assert set(scores["classes"]) == {"short", "spur"}
    assert scores["map50"] >= scores["map50_95"] > 0.1
    page = (tmp_path / "report" / "report.html").read_text()
    assert f"{scores['map50']:.3f}" in page
    assert page.count('src="data:image/') == page.count("src=") >= 3

    fedaoi.run("export", out, "--out", tmp_path / "again")
    assert ModelFolder.open(tmp_path / "again").manifest.id == manifest.id
    assert read_training_pictures(tmp_path / "again") == learnt


def test_inspect_does_every_board_and_exits_with_the_worst_verdict(fedaoi, tmp_path):
    golden, good = write(tmp_path / "golden.jpg", 0), write(tmp_path / "in" / "good.JPG", 0)
    bad = write(tmp_path / "in" / "bad.jpg", 5)
    fedaoi.run("inspect", good, "--golden", golden, code=0)
    fedaoi.run("inspect", good, bad, "--golden", golden, code=1)
    fedaoi.run("inspect", bad, "--confidence", 1, code=0)
    (tmp_path / "in" / "a-cut.jpg").write_bytes(bad.read_bytes()[:4000])
    (tmp_path / "empty").mkdir()
    paths = (tmp_path / "in", tmp_path / "gone.png", tmp_path / "empty")
    output = fedaoi.run(
        "inspect", *paths, "--golden", golden, "--save", tmp_path / "out", "--json", code=2
    )
    rows = [json.loads(line) for line in output.out.splitlines()]
    assert [row["verdict"] for row in rows] == ["error", "fail", "pass", "error", "error"]
    assert "truncated" in rows[0]["reason"] and rows[0]["defects"] == []
    assert set(rows[1]["defects"][0]) == {"label", "confidence", "xyxy", "why", "times_limit"}
    assert "gone.png: No such file" in output.err
    assert read_image(tmp_path / "out" / "bad.jpg").shape == read_image(bad).shape
    assert sorted(path.stem for path in (tmp_path / "out").iterdir()) == ["bad", "bad.why", "good"]


def test_inspect_overlooks_no_picture_in_a_folder(fedaoi, tmp_path):
    elsewhere, folder = write(tmp_path / "elsewhere" / "a.jpg", 5).parent, tmp_path / "in"
    folder.mkdir()
    (folder / "link").symlink_to(elsewhere)
    (folder / "loop").symlink_to(folder)
    (folder / "phone.webp").write_bytes(b"RIFF")
    (folder / "phone.heif").write_bytes(b"\0\0\0\x18ftypheic")
    for name in ("saved.jfif", "unnamed"):
        (folder / name).write_bytes((elsewhere / "a.jpg").read_bytes())
    (folder / "boards.zip").write_bytes(b"PK")
    output = fedaoi.run("inspect", folder, code=2)
    verdicts = [line.split()[0] for line in output.out.splitlines()]
    assert verdicts == ["fail", "error", "error", "fail", "fail"]
    assert "HEIF format" in output.err and "left out: boards.zip" in output.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "nowhere", "--out", "m"], "nowhere"),
        (["train", "data", "--out", "data"], "holds other files"),
        (["train", "data", "--out", "m", "--arch", "resnet"], "unknown architecture"),
        (["train", "data", "--out", "m", "--from", "yolov8n.pt"], "yolov8n.pt: no such file"),
        (["train", "data", "--out", "m", "--device", f"cuda:{torch.cuda.device_count()}"], "CUDA"),
        (["evaluate", "data", "--model", "data"], "not a model folder"),
        (["export", "notes.pt", "--out", "m"], "notes.pt: not a checkpoint"),
        (["inspect", "a.jpg", "--golden", "notes.pt"], "notes.pt: not a whole"),
    ],
)
def test_bad_input_gets_one_plain_message(fedaoi, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/photo.jpg").touch()
    Path("notes.pt").write_text("not a model")
    threads = ["--threads", 1] if arguments[0] == "train" else []
    (line,) = fedaoi.run(*arguments, *threads, code=2).err.splitlines()
    assert cause in line


def test_inspecting_needs_no_torch_and_ignores_a_users_own_modules(tmp_path):
    for name in ("models.py", "export.py"):
        (tmp_path / name).write_text("raise SystemExit('mine')")
    command = Path(sys.executable).with_name("fedaoi")
    arguments = [
        sys.executable,
        "-X",
        "importtime",
        command,
        "inspect",
        write(tmp_path / "a.jpg", 5),
    ]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("fail")
    assert "onnxruntime" in imported
    assert not imported & {"torch", "ultralytics"}
