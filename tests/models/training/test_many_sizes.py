"""Choosing, training and running a network for defects of many sizes."""

import cv2
import numpy as np
import pytest

from boards.boxes import Boxes
from boards.images import encode_image
from boards.samples import Sample
from models.backbone.weights import FOLDER_VARIABLE, WEIGHTS_FILE
from models.detector.detector import Detector
from models.detector.tiling import Window
from models.errors import ModelError
from models.folder import ModelFolder
from models.framing import ONE_PASS, TWO_PASS
from models.networks.architectures import ARCHITECTURES, DEFAULT, FOR_MANY_SIZES
from models.networks.building import build_network, initial_weights
from models.training.augment import LARGE_DEFECTS, crop_at
from models.training.pool import ScaledBoard
from models.training.sizing import DefectSizes, choose_architecture, choose_cropping, choose_scale
from tests.support.boards import board
from tests.support.data_commands import Command


def labelled(folder, picture_side, defect_sides):
    (path := folder / "a.png").write_bytes(encode_image(np.zeros((picture_side,) * 2, "B"), ".png"))
    return [Sample(path, Boxes.of([0, 0, side, side], ["a"])) for side in defect_sides]


@pytest.mark.parametrize(
    ("picture", "defects", "architecture", "scale", "crop"),
    [
        (3000, (50, 100), DEFAULT, 0.5, 96),
        (2000, (5, 500), FOR_MANY_SIZES, 1, 512),
        (640, (30, 250), FOR_MANY_SIZES, 0.5, 160),
        (200, (25, 200), FOR_MANY_SIZES, 0.64, 128),
    ],
)
def test_the_labels_choose_the_network_scale_and_crop(
    tmp_path, picture, defects, architecture, scale, crop
):
    samples = labelled(tmp_path, picture, defects * 20)
    sizes = DefectSizes.of(np.vstack([sample.boxes.sizes_wh for sample in samples]))
    framing = TWO_PASS if architecture == DEFAULT else ONE_PASS
    assert choose_architecture(sizes, fixed_classes=True)[0] == architecture
    assert choose_scale(framing, sizes, samples) == scale
    assert choose_cropping(ARCHITECTURES[architecture], framing, samples, scale).side == crop


def test_a_crop_keeps_to_the_picture_and_a_cut_defect_stays_a_defect():
    stain = Boxes.of([0, 0, 150, 150], ["stain"])
    view = ScaledBoard(
        np.full((400, 400, 3), 230, np.uint8), None, stain, Boxes.of(), None, Boxes.of()
    )
    rng = np.random.default_rng(0)
    crops = [crop_at(rng, view, np.array([75, 75]), 160, LARGE_DEFECTS) for _ in range(40)]
    assert np.mean([(crop.image < 150).mean() for crop in crops]) < 0.02
    assert sum(len(crop.boxes) for crop in crops) >= 36


class FindsBrightThings:
    """Calls the bounding box of whatever white it is shown."""

    def run(self, image, golden, min_score):
        x, y, width, height = cv2.boundingRect((image[..., 0] == 255).astype(np.uint8))
        count = int(width > 0)
        return np.float32([[x, y, x + width, y + height]] * count).reshape(-1, 4), np.ones(
            (count, 1), "f"
        )


def test_a_large_defect_on_a_seam_of_tiles_is_seen_whole_and_once():
    image = np.zeros((1600, 2560, 3), np.uint8)
    image[500:1000, 1100:1600] = 255
    detector = Detector(FindsBrightThings(), ["a"], 32, ONE_PASS)
    assert detector.detect(image, None, 0.5).xyxy.tolist() == [[1100, 500, 1600, 1000]]
    changed, elsewhere = (Window(box, box) for box in [(1100, 500, 1132, 532), (0, 0, 32, 32)])
    assert len(detector.detect(image, None, 0.5, [changed])) == 1
    assert len(detector.detect(image, None, 0.5, [elsewhere])) == 0


def test_the_frozen_stages_are_resnets_own_and_no_part_of_the_weights(backbone):
    import torch
    import torchvision
    from safetensors.torch import load_file

    from models.backbone.weights import IMAGENET_MEAN_RGB, IMAGENET_STD_RGB

    weights = initial_weights(FOR_MANY_SIZES, "ab")
    assert not [name for name in weights if name.startswith(("model.0.", "model.1.", "model.2."))]
    ours, theirs = build_network(FOR_MANY_SIZES, 2, weights), torchvision.models.resnet18().eval()
    theirs.load_state_dict(load_file(backbone))
    picture = torch.rand(1, 3, 320, 320)
    mean, std = (
        torch.tensor(v).float()[:, None, None] for v in (IMAGENET_MEAN_RGB, IMAGENET_STD_RGB)
    )
    with torch.no_grad():
        expected = torch.nn.Sequential(*list(theirs.children())[:7])((picture - mean) / std)
        found = ours.model[:3](picture)
    # They pad with different colours, so only cells out of the border's sight agree.
    assert torch.allclose(found[..., 8:12, 8:12], expected[..., 8:12, 8:12], atol=1e-3)


def test_other_weights_in_the_backbones_place_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(ModelError, match="fedaoi backbone"):
        initial_weights(FOR_MANY_SIZES, "a")
    (tmp_path / WEIGHTS_FILE).write_bytes(b"other")
    with pytest.raises(ModelError, match="not the weights of timm/resnet18"):
        initial_weights(FOR_MANY_SIZES, "a")


def test_auto_says_why_and_without_it_the_default_network_warns(tmp_path, capsys, backbone):
    for part in ("images", "labels"):
        (tmp_path / "data" / part).mkdir(parents=True)
    (tmp_path / "data" / "classes.txt").write_text("speck\nstain\n")
    for number in range(4):
        (tmp_path / f"data/images/{number}.jpg").write_bytes(encode_image(board(number, 0)[0]))
        (tmp_path / f"data/labels/{number}.txt").write_text("0 .1 .1 .05 .05\n1 .6 .6 .5 .5\n")
    fedaoi, options = Command(capsys), ("--steps", 2, "--no-int8", "--threads", 1)

    said = fedaoi.run("train", tmp_path / "data", "--out", tmp_path / "a", "--arch=auto", *options)
    assert "Chose yolov8-resnet: most defects are" in said.err and "in crops of" in said.err
    manifest = ModelFolder.open(tmp_path / "a").manifest
    assert (manifest.framing, manifest.examples) == (ONE_PASS, {})
    fedaoi.run("inspect", tmp_path / "data/images/0.jpg", "--model", tmp_path / "a")

    said = fedaoi.run("train", tmp_path / "data", "--out", tmp_path / "b", *options)
    assert "--arch auto would train yolov8-resnet" in said.err
    manifest = ModelFolder.open(tmp_path / "b").manifest
    assert (manifest.architecture, manifest.examples) == (DEFAULT, {})
