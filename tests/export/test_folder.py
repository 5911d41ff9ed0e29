import numpy as np
import onnx
import pytest
import torch

from boards.boxes import iou
from boards.samples import STARTER_CLASSES
from export.folder import export_folder
from export.parity import check_parity
from models.detector.detector import Detector
from models.detector.torch_runtime import TorchRuntime
from models.errors import ModelError
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector
from models.networks.architectures import DEFAULT
from models.networks.building import build_network, initial_weights, weights_of
from models.networks.starting_point import open_start
from models.runtimes import import_onnxruntime, open_runtime
from models.training.trainer import Trainer
from tests.support.boards import board, starter, write_samples

WEIGHTS = ModelFolder.open(STARTER).load_weights()


def export(weights, out, architecture=DEFAULT, classes=STARTER_CLASSES):
    facts = {"architecture": architecture, "classes": classes, "scale": 1, "thresholds": {}}
    return export_folder(weights, out, **facts)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export(WEIGHTS, tmp_path_factory.mktemp("export") / "model")


def with_defects_in_the_corners(height, width):
    """One patch around a clear defect, mirrored into each corner of an empty board."""
    image = board(2, 12)[0]
    found = starter().inspect(image).defects
    inner = found[((found.centres_xy > 90) & (found.centres_xy < 380)).all(axis=1)]
    left, top = (inner.centres_xy[0] - 30).astype(int)
    quarter = np.pad(image[top : top + 90, left : left + 90], ((0, 400), (0, 400), (0, 0)), "edge")
    quarter = quarter[: height // 2, : width // 2]
    half = np.hstack([quarter, quarter[:, ::-1]])
    return np.vstack([half, half[::-1]])


@pytest.mark.parametrize("shape", [(250, 950), (950, 250)], ids=["wide", "tall"])
def test_pytorch_and_onnx_give_the_same_boxes_in_all_four_corners(exported, shape):
    image = with_defects_in_the_corners(*shape)
    runtimes = (
        TorchRuntime(build_network(DEFAULT, 7, WEIGHTS)),
        open_runtime(exported.path / "model.onnx", threads=1),
    )
    expected, found = (Detector(r, STARTER_CLASSES, 16).detect(image, None, 0.25) for r in runtimes)
    for corner in [(x, y) for x in (30, shape[1] - 30) for y in (30, shape[0] - 30)]:
        assert np.abs(found.centres_xy - corner).max(axis=1).min() < 6
    assert len(found) == len(expected)
    found = found[iou(expected.xyxy, found.xyxy).argmax(axis=1)]
    assert found.labels == expected.labels
    assert found.xyxy == pytest.approx(expected.xyxy, abs=0.05)
    assert found.confidence == pytest.approx(expected.confidence, abs=1e-3)


def test_the_file_runs_in_plain_onnxruntime(exported):
    onnx.checker.check_model(exported.path / "model.onnx")
    session = import_onnxruntime().InferenceSession(exported.path / "model.onnx")
    image, truth = board()
    boxes, scores = session.run(None, {"image": image[None], "floor": np.float32([0.5])})
    assert scores.shape == (len(boxes), 7)
    assert iou(boxes, truth.xyxy).max() > 0.7


def test_the_parity_check_notices_other_weights(exported):
    network = build_network(DEFAULT, 7, WEIGHTS)
    network.model[-1].cv3[0][2].bias.data += 0.5
    with pytest.raises(ModelError, match="differs from PyTorch"):
        check_parity(network, exported.path / "model.onnx", with_golden=False)


def test_a_failed_export_leaves_the_old_model_and_a_good_one_keeps_notes(tmp_path):
    out = export(WEIGHTS, tmp_path / "model").path
    (out / "notes.txt").write_text("line 3")
    broken = {**WEIGHTS, "model.1.bn.bias": WEIGHTS["model.1.bn.bias"] * np.nan}
    with pytest.raises(ModelError, match=r"model\.1\.bn\.bias"):
        export(broken, out)
    assert ModelFolder.open(out).manifest.id == ModelFolder.open(STARTER).manifest.id
    assert export(initial_weights(DEFAULT, "a"), out, classes="a").manifest.classes == ("a",)
    assert (out / "notes.txt").read_text() == "line 3"
    with pytest.raises(ModelError, match="holds other files"):
        export(WEIGHTS, tmp_path)


def test_a_model_that_scores_nothing_fails_its_self_check(tmp_path):
    silent = {**WEIGHTS, "model.10.cv3.0.2.bias": WEIGHTS["model.10.cv3.0.2.bias"] - 500}
    starter().self_check()
    with pytest.raises(ModelError, match="zero"):
        Inspector(export(silent, tmp_path / "model"), 1).self_check()


@pytest.mark.parametrize("architecture", ["yolov8n", "yolov8s", "yolov5n", "yolov5s"])
def test_each_stock_architecture_trains_and_exports(tmp_path, architecture):
    samples = write_samples(tmp_path, 1)
    weights = initial_weights(architecture, STARTER_CLASSES)
    trainer = Trainer(weights, architecture, STARTER_CLASSES, samples, scale=1, seed=0)
    trainer.run([0.001])
    assert not np.array_equal(
        trainer.weights["model.1.conv.weight"], weights["model.1.conv.weight"]
    )
    folder = export(trainer.weights, tmp_path / "model", architecture)
    assert Inspector(folder, 1).inspect_file(samples[0].image).reason == ""


def test_a_coco_sized_ultralytics_file_keeps_its_weights_and_maps_classes_by_name(tmp_path):
    from ultralytics import YOLO

    theirs = YOLO("yolov8n.yaml")
    theirs.model.names = {n: f"thing {n}" for n in range(80)} | {17: "Mouse Bite"}
    torch.nn.init.normal_(theirs.model.model[-1].cv3[0][2].bias)
    theirs.save(tmp_path / "mine.pt")
    original = weights_of(theirs.model)
    start = open_start(tmp_path / "mine.pt").with_classes(["spur", "mouse_bite"])
    weights = export(
        start.weights, tmp_path / "m", start.architecture, start.classes
    ).load_weights()
    assert start.architecture == "yolov8n"
    rows, inner = "model.22.cv3.0.2.bias", "model.22.cv3.0.1.conv.weight"
    assert weights[rows][1] == pytest.approx(original[rows][17], rel=1e-3)
    assert np.allclose(weights[inner], original[inner], atol=1e-4)
