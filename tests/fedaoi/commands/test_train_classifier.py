"""`fedaoi train --classifier-only`, and its names on another product."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

from boards.boxes import iou
from boards.images import encode_image
from models.classifier import FEATURES
from models.classifier.storage import read_sums
from models.folder import STARTER, ModelFolder
from models.runtimes import import_onnxruntime
from tests.support.data_commands import Command
from tests.support.faults import faulty
from tests.support.references import FRAME_WH, bare, photo, taught

RED = {"mask": "red", "layout": 21}
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from fedaoi.cli import main; main()"


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, quality=95))
    return path


@pytest.fixture(scope="module")
def work(tmp_path_factory, backbone):
    """Two references, and a model that has learnt two faults on the green product."""
    work = tmp_path_factory.mktemp("classifier")
    for name, product in (("green", {}), ("red", RED)):
        frames = [photo(bare(**product)[0], seed) for seed in range(8)]
        (work / name).write_bytes(taught(work, backbone, frames).to_bytes())
    for kind in ("scratch", "splash"):
        for seed in range(5):
            write(work / f"faults/{kind}/{seed}.jpg", faulty(kind, seed)[0])
    write(work / "faults/splash/sound.jpg", photo(bare()[0], 50))
    arguments = ["train", "faults", "--golden", "green", "--classifier-only", "--out", "model"]
    command = [sys.executable, "-P", "-c", WITHOUT_TORCH, *arguments]
    done = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "sound.jpg is left out: it passes" in done.stderr
    assert "scratch: 5 learnt. When each is left out, 5 get this name" in done.stdout
    return work


def inspected(capsys, boards, *options):
    result = Command(capsys).run("inspect", *boards, *options, "--json", code=1)
    return [json.loads(line) for line in result.out.splitlines()]


def test_names_carry_to_another_product_with_the_box_of_the_change(work, tmp_path, capsys):
    kinds = ["scratch", "splash", "missing_pad"]
    images, faults = zip(*(faulty(kind, 30, **RED) for kind in kinds), strict=True)
    boards = [write(tmp_path / f"{number}.jpg", image) for number, image in enumerate(images)]
    before = inspected(capsys, boards, "--golden", work / "red")
    after = inspected(capsys, boards, "--golden", work / "red", "--model", work / "model")
    assert [row["verdict"] for row in after] == ["fail"] * 3
    assert [row["defects"][0]["label"] for row in after[:2]] == kinds[:2]
    assert after[2]["defects"] == before[2]["defects"]
    calls = np.array([rows[1]["defects"][0]["xyxy"] for rows in (before, after)])
    loose, tight = iou(calls, faults[1].xyxy)[:, 0]
    assert loose < 0.5 < tight


def yolo_set(folder, kinds, count):
    (folder / "labels").mkdir(parents=True)
    (folder / "classes.txt").write_text("\n".join(kinds))
    for (number, kind), seed in itertools.product(enumerate(kinds), range(count)):
        image, fault = faulty(kind, seed)
        write(folder / f"images/{kind}{seed}.jpg", image)
        box = np.hstack([fault.centres_xy, fault.sizes_wh])[0] / np.tile(FRAME_WH, 2)
        (folder / f"labels/{kind}{seed}.txt").write_text(f"{number} {' '.join(map(str, box))}\n")
    return folder


def test_names_that_were_learnt_with_no_golden_board_serve_beside_one(work, tmp_path, capsys):
    data = yolo_set(tmp_path / "set", ["scratch", "splash"], 8)
    Command(capsys).run("train", data, "--classifier-only", "--out", tmp_path / "model")
    board = write(tmp_path / "board.jpg", faulty("splash", 30)[0])
    (row,) = inspected(capsys, [board], "--golden", work / "green", "--model", tmp_path / "model")
    assert [one["label"] for one in row["defects"]] == ["splash"]


def test_boxes_add_to_an_earlier_models_sums(work, tmp_path, capsys):
    yolo_set(tmp_path / "set", ["hair"], 3)
    train = "train", tmp_path / "set", "--golden", work / "green", "--classifier-only", "--out"
    Command(capsys).run(*train, tmp_path / "hair")
    Command(capsys).run(*train, tmp_path / "all", "--from", work / "model")
    first, hair, both = map(ModelFolder.open, (work / "model", tmp_path / "hair", tmp_path / "all"))
    assert both.manifest.examples == {"hair": 3, "scratch": 5, "splash": 5}
    assert read_sums(both) == read_sums(first) + read_sums(hair)
    starter = ModelFolder.open(STARTER).manifest
    assert len({starter.id, first.manifest.id, both.manifest.id}) == 3
    assert both.manifest.detector_id == starter.detector_id


def test_the_classifier_opens_in_plain_onnxruntime(work):
    session = import_onnxruntime().InferenceSession(work / "model/classifier.onnx")
    sums = read_sums(ModelFolder.open(work / "model"))
    means = (sums.totals / (8 * sums.counts[:, None])).astype("f").reshape(2, FEATURES)
    assert np.diag(session.run(None, {"features": means})[0]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--classifier-only"], "--golden is needed to find where the faults are"),
        (["--classifier-only", "--steps", "5"], "takes no --arch"),
        (["--golden", "green"], "needs --classifier-only"),
    ],
)
def test_what_cannot_work_is_refused(work, tmp_path, capsys, options, cause):
    result = Command(capsys).run(
        "train", work / "faults", "--out", tmp_path / "m", *options, code=2
    )
    assert cause in " ".join(result.err.replace("│", " ").split())
    assert not (tmp_path / "m").exists()
