"""Reading a detector from an ultralytics `.pt` file, or saying why it is none.

Opening the file runs whatever code it holds, as with every PyTorch pickle.
"""

import math
import os
import pickletools
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from models.errors import ModelError
from models.folder import Weights
from models.networks import description
from models.networks.architectures import Architecture, stock
from models.networks.building import IMAGE_CHANNELS, build_network, layers_of, weights_of

# isort: split
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import load_checkpoint

_DETECTORS = ("Detect", "v10Detect")
_OTHER_HEADS = {
    "Segment": "a segmentation model",
    "Semantic": "a segmentation model",
    "OBB": "a model of oriented boxes",
    "Pose": "a pose model",
    "Classify": "a classifier",
    "RTDETR": "an RT-DETR model",
    "World": "an open-vocabulary model",
    "YOLOE": "an open-vocabulary model",
}


@dataclass(frozen=True, eq=False)
class UltralyticsDetector:
    architecture: str
    names: tuple[str, ...]
    weights: Weights
    image_size: int
    """The longer side that its pictures were fitted to in training."""


def read_ultralytics(path: Path) -> UltralyticsDetector:
    """Read a detector from a `.pt` file. Raises `ModelError`, which names the cause."""
    try:
        network = _load(path)
        _check_usable(network)
        architecture, weights = _recognise(network)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    side = int(torch.tensor(network.args["imgsz"]).max())
    return UltralyticsDetector(
        architecture.name,
        tuple(str(name) for _, name in sorted(dict(network.names).items())),
        weights,
        math.ceil(side / architecture.stride) * architecture.stride,
    )


def _load(path: Path) -> Any:
    # Given the name of a missing file, ultralytics would try to download it.
    if not path.is_file():
        raise ModelError("no such file")
    names = _pickled_names(path)
    # The original YOLOv5's package is called `models`, as one of fedaoi's is.
    if any(name.startswith("models.yolo") for name in names):
        raise ModelError(
            "is from the original YOLOv5 or YOLOv7 repository, with anchors. Only models of the "
            "ultralytics package can be used, such as its anchor-free YOLOv5u"
        )
    if not any(name.startswith("ultralytics.") for name in names):
        raise ModelError(
            "not a checkpoint of ultralytics, as it holds no network: give the best.pt or last.pt "
            "of a training run, and not a state dict or a TorchScript file"
        )
    try:
        with _under_a_plain_name(path) as name:
            return load_checkpoint(name)[0]
    except Exception as error:  # Unpickling can raise anything.
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"not a model that ultralytics can open: {cause}") from error


@contextmanager
def _under_a_plain_name(path: Path) -> Iterator[str]:
    """A path to the same file that ultralytics has no reason to rewrite.

    It drops apostrophes and turns `yolov5n.pt` into `yolov5nu.pt`, and then opens or downloads
    whatever has the new name.
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.pt").symlink_to(path.resolve())
        handle = os.open(folder, os.O_RDONLY)
        try:
            yield f"/proc/self/fd/{handle}/model.pt"
        finally:
            os.close(handle)


def _pickled_names(path: Path) -> set[str]:
    """The modules and strings in the file's pickle, read without running it."""
    try:
        with zipfile.ZipFile(path) as archive:
            pickled = archive.read(next(n for n in archive.namelist() if n.endswith("/data.pkl")))
        return {value for _, value, _ in pickletools.genops(pickled) if isinstance(value, str)}
    except (zipfile.BadZipFile, StopIteration, ValueError, OSError):
        raise ModelError("not a checkpoint of PyTorch, or one that was cut short") from None


def _check_usable(network: Any) -> None:
    head = type(network.model[-1]).__name__
    if head not in _DETECTORS:
        kind = next(
            (kind for name, kind in _OTHER_HEADS.items() if name in head), f"a {head} model"
        )
        raise ModelError(f"is {kind}. Only detectors of upright boxes can be used")
    if not isinstance(getattr(network.model[0], "conv", None), nn.Conv2d):
        raise ModelError(f"starts with a {type(network.model[0]).__name__} layer, and not a Conv")
    if not hasattr(network.model[0], "bn"):
        raise ModelError(
            "is fused: its BatchNorm layers are folded away, so it cannot be trained further. "
            "Give the best.pt or last.pt of its training run"
        )
    if (channels := next(network.parameters()).shape[1]) != IMAGE_CHANNELS:
        raise ModelError(f"takes pictures of {channels} channels, and not of three colours")


def _recognise(network: Any) -> tuple[Architecture, Weights]:
    """Layers without weights leave no trace in the tensors, so a rebuilt copy must also agree."""
    # By default ultralytics predicts from the one-to-many head too, where there are two.
    network.model[-1].end2end = False
    weights = {name: value for name, value in weights_of(network).items() if "one2one" not in name}
    for architecture, own in _candidates(network, weights):
        with suppress(ModelError):
            if _agree(network, build_network(architecture.name, len(network.names), own)):
                return architecture, own
    activations = {type(layer.act).__name__ for layer in network.modules() if type(layer) is Conv}
    if len(activations := activations - {"Identity"}) > 1:
        kinds = " and ".join(sorted(activations))
        raise ModelError(f"mixes the activations {kinds}, which its own description does not say")
    raise ModelError("its layers differ from its own description, as after pruning")


def _candidates(network: Any, weights: Weights) -> Iterator[tuple[Architecture, Weights]]:
    def kinds(yaml: Any) -> list[str]:
        return [row[2] for row in (*yaml["backbone"], *yaml["head"])]

    stem_width = len(next(network.parameters()))
    for architecture in stock.ARCHITECTURES:
        yaml = layers_of(architecture, {})
        width = yaml["backbone"][0][3][0] * yaml["scales"][yaml["scale"]][1]
        if width == stem_width and kinds(yaml) == kinds(network.yaml):
            yield architecture, weights
    layers = network.yaml | _activation(network)
    described = {**weights, description.TENSOR: description.encode_description(layers)}
    for architecture in stock.DESCRIBED:
        if architecture.stride >= network.stride.max():
            yield architecture, described


def _activation(network: Any) -> dict[str, str]:
    """The network's real activation. People also set it in code, which its YAML does not show."""
    layer = network.model[0].act
    if isinstance(layer, nn.SiLU):
        return {}
    slope = layer.negative_slope if isinstance(layer, nn.LeakyReLU) else ""
    return {"activation": f"nn.{type(layer).__name__}({slope})"}


@torch.no_grad()
def _agree(network: Any, rebuilt: Any) -> bool:
    picture = torch.rand(1, IMAGE_CHANNELS, 128, 128, generator=torch.Generator().manual_seed(0))
    theirs, ours = network(picture)[0], rebuilt.eval()(picture)[0]
    return theirs.shape == ours.shape and torch.allclose(theirs, ours, 1e-4, 1e-5, equal_nan=True)
