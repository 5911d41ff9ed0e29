"""The detectors that plants already have."""

import json
import sys
import types

import cv2
import numpy as np
import pytest
import torch

from boards.images import encode_image
from models.errors import ModelError
from models.folder import ModelFolder
from models.inspector import Inspector, Recipe
from models.networks import description
from models.networks.architectures import ARCHITECTURES
from models.networks.building import build_network, layers_of
from models.networks.starting_point import open_start
from models.networks.ultralytics_file import read_ultralytics
from models.training.trainer import Trainer
from tests.support.boards import board, write_samples
from tests.support.data_commands import Command
from tests.support.ultralytics_files import YOLO, lively, save, their_boxes

CLASSES = ("solder_bridge", "tombstone", "void")


@pytest.fixture
def fedaoi(capsys):
    return Command(capsys)


def users_own_p2():
    """YOLO11 has no P2 description of its own, so people write theirs."""
    layers = layers_of(ARCHITECTURES["yolo11n"], {})
    finer = [
        [16, 1, "nn.Upsample", ["None", 2, "nearest"]],
        [[-1, 2], 1, "Concat", [1]],
        [-1, 2, "C3k2", [128, False]],
        [[25, 16, 19, 22], 1, "Detect", ["nc"]],
    ]
    return layers | {"head": layers["head"][:-1] + finer}


def with_relu():
    return layers_of(ARCHITECTURES["yolov8n"], {}) | {"activation": "torch.nn.ReLU()"}


@pytest.mark.parametrize(
    ("yaml", "architecture"),
    [
        ("yolov8n.yaml", "yolov8n"),
        ("yolov8n-p2.yaml", "yolov8n-p2"),
        ("yolov5n.yaml", "yolov5n"),
        ("yolov5n-p6.yaml", "yolov5n-p6"),
        ("yolo11n.yaml", "yolo11n"),
        ("yolo11m.yaml", "yolo11m"),
        ("yolo26n.yaml", "yolo26n"),
        ("yolo26n-p2.yaml", "yolo26n-p2"),
        (users_own_p2, "custom"),
        (with_relu, "custom"),
    ],
)
def test_boxes_match_ultralytics_own_on_a_photo_larger_than_the_training_size(
    fedaoi, tmp_path, yaml, architecture
):
    file = save(lively(yaml() if callable(yaml) else yaml), tmp_path / "best.pt")
    (photo := tmp_path / "a.jpg").write_bytes(encode_image(cv2.resize(board()[0], (1001, 667))))
    assert "fitted to 256 px" in fedaoi.run("export", file, "--out", tmp_path / "m").out
    folder = ModelFolder.open(tmp_path / "m")
    assert (folder.manifest.architecture, folder.manifest.classes) == (architecture, CLASSES)

    scores = their_boxes(file, photo, 0.001)[1][:30]
    threshold = float(scores[5:][-np.diff(scores[4:]) == (-np.diff(scores[4:])).max()][0]) + 1e-4
    xyxy, scores, rows = their_boxes(file, photo, threshold)
    recipe = Recipe(thresholds=dict.fromkeys(CLASSES, threshold))
    found = Inspector(folder, 1).inspect_file(photo, recipe).defects
    assert len(found) == len(xyxy) >= 5
    apart = np.abs(xyxy[:, None] - found.xyxy).max(axis=2)
    found = found[(apart + 1000 * np.abs(scores[:, None] - found.confidence)).argmin(axis=1)]
    # One pixel at the model's size is four here, and ultralytics rounds the two sides apart.
    assert found.xyxy == pytest.approx(xyxy, abs=2.5)
    assert found.confidence == pytest.approx(scores, abs=2e-3)
    assert found.labels == tuple(CLASSES[row] for row in rows)


def test_every_stock_name_is_one_of_ultralytics_descriptions_at_that_size():
    for name, entry in ARCHITECTURES.items():
        if isinstance(entry.layers, str):
            layers = layers_of(entry, {})
            assert name.partition("-")[0].endswith(layers["scale"])
            assert len(layers["head"][-1][0]) == 3 + ("-p" in name)


@pytest.mark.parametrize("yaml", ["yolo26n.yaml", users_own_p2])
def test_an_imported_detector_trains_at_its_own_size_and_gains_a_class(tmp_path, yaml):
    file = save(lively(yaml() if callable(yaml) else yaml, imgsz=128), tmp_path / "best.pt")
    samples = write_samples(tmp_path, 1)
    start = open_start(file).with_classes([*CLASSES, *set(samples[0].boxes.labels)])
    facts = {"scale": 1, "framing": start.framing, "seed": 0}
    trainer = Trainer(start.weights, start.architecture, start.classes, samples, **facts)
    trainer.run([0.001])
    assert trainer.weights.keys() == start.weights.keys()
    name = "model.1.conv.weight"
    assert not np.array_equal(trainer.weights[name], start.weights[name])


def test_a_class_map_renames_and_drops_and_a_scale_replaces_the_training_size(fedaoi, tmp_path):
    file = save(network := lively("yolov8n.yaml"), tmp_path / "best.pt")
    rules = ("--class-map", "solder bridge=short", "--class-map", "tombstone=")
    fedaoi.run("export", file, "--out", tmp_path / "m", *rules, "--scale", 0.5)
    folder = ModelFolder.open(tmp_path / "m")
    assert folder.manifest.classes == ("short", "void")
    assert folder.manifest.scale_for((4000, 3000)) == 0.5
    rows = folder.load_weights()["model.22.cv3.0.2.weight"]
    assert np.array_equal(rows, network.model[-1].cv3[0][2].weight.detach()[[0, 2]])

    fedaoi.run("export", tmp_path / "m", "--out", tmp_path / "n", "--class-map", "void=blowhole")
    assert ModelFolder.open(tmp_path / "n").manifest.classes == ("short", "blowhole")
    twice = fedaoi.run(
        "export", file, "--out", tmp_path / "o", "--class-map=void=tombstone", code=2
    )
    assert "same name, tombstone" in twice.err


def original_yolov5(path):
    module = sys.modules["models.yolo"] = types.ModuleType("models.yolo")
    module.Model = type("Model", (), {"__module__": "models.yolo"})
    try:
        torch.save({"model": module.Model()}, path)
    finally:
        del sys.modules["models.yolo"]


def cut_short(path):
    save(lively("yolov8n.yaml"), path)
    path.write_bytes(path.read_bytes()[:100_000])


def two_activations(path):
    network = lively("yolov8n.yaml")
    network.model[1].act = torch.nn.ReLU()
    save(network, path)


def pruned(path):
    network = lively("yolov8n.yaml")
    del network.model[4].m[1]
    network.model[4].m.append(torch.nn.Identity())
    save(network, path)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: YOLO("yolo11n-seg.yaml").save(path), "segmentation"),
        (lambda path: YOLO("yolov8n-obb.yaml").save(path), "oriented boxes"),
        (lambda path: YOLO("yolov8n-cls.yaml").save(path), "classifier"),
        (lambda path: save(lively("yolov8n.yaml").fuse(verbose=False), path), "is fused"),
        (original_yolov5, "original YOLOv5"),
        (lambda path: torch.save({"weight": torch.ones(1)}, path), "holds no network"),
        (cut_short, "cut short"),
        (pruned, "pruning"),
        (two_activations, "mixes the activations ReLU and SiLU"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(fedaoi, tmp_path, write, cause):
    write(tmp_path / "best.pt")
    (line,) = fedaoi.run(
        "export", tmp_path / "best.pt", "--out", tmp_path / "m", code=2
    ).err.splitlines()
    assert cause in line and "best.pt" in line
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"activation": "print('evaluated')"},
        {"backbone": [[-1, 1, "TorchVision", [3, "resnet18"]]]},
        {"backbone": [[-1, 1, "Conv", ["d", 3, 2]]]},
    ],
)
def test_a_description_that_is_more_than_layers_and_numbers_is_never_built(change):
    text = json.dumps(with_relu() | change).encode()
    with pytest.raises(ModelError, match="not all ultralytics' own"):
        build_network("custom", 3, {description.TENSOR: np.frombuffer(text, np.uint8)})


def test_an_activation_that_was_set_in_code_is_kept(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ultralytics.nn.modules.Conv.default_act", torch.nn.LeakyReLU(0.1))
        save(lively("yolov8n.yaml"), tmp_path / "best.pt")
    found = read_ultralytics(tmp_path / "best.pt")
    assert description.decode_description(found.weights)["activation"] == "nn.LeakyReLU(0.1)"


def test_the_file_that_was_named_is_opened_and_no_other(tmp_path):
    for folder, names in (("Ana's runs", ("mine",)), ("Anas runs", ("another",))):
        (tmp_path / folder).mkdir()
        save(lively("yolov8n.yaml", names), tmp_path / folder / "best.pt")
    assert read_ultralytics(tmp_path / "Ana's runs/best.pt").names == ("mine",)
