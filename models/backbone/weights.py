"""Where the backbone's pretrained weights come from: a folder, or the Hugging Face hub."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from fileio.hashing import file_hash
from models.errors import ModelError

BACKBONE = "timm/resnet18.a1_in1k"
"""ResNet-18 trained on ImageNet, under Apache-2.0."""
WEIGHTS_FILE = "model.safetensors"
FOLDER_VARIABLE = "FEDAOI_BACKBONE"
IMAGENET_MEAN_RGB = np.array([0.485, 0.456, 0.406])
IMAGENET_STD_RGB = np.array([0.229, 0.224, 0.225])
Tensors = Mapping[str, NDArray[Any]]

REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
"""The hub's commit that holds the file with this hash. Its main branch may move on."""
_SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
_HOW_TO_GET = (
    "run `fedaoi backbone` to download them, or `fedaoi backbone --out FOLDER` on a machine that "
    f"is online, and name that folder in --backbone, inspection.backbone or {FOLDER_VARIABLE}"
)


def find_backbone(folder: Path | None = None, needed_by: str = "teaching") -> Path:
    """The weights in `folder`, or else in $FEDAOI_BACKBONE or the hub's cache. Never downloads."""
    from huggingface_hub import try_to_load_from_cache

    if named := folder or os.environ.get(FOLDER_VARIABLE):
        if (path := Path(named) / WEIGHTS_FILE).is_file():
            return path
        raise ModelError(f"{needed_by} needs the weights of {BACKBONE} at {path}: {_HOW_TO_GET}")
    with suppress(OSError):  # a service may not read the home folder that holds the cache
        cached = try_to_load_from_cache(BACKBONE, WEIGHTS_FILE, revision=REVISION)
        if isinstance(cached, str):
            return Path(cached)
    raise ModelError(f"{needed_by} needs the weights of {BACKBONE}: {_HOW_TO_GET}")


def load_exact_backbone() -> Tensors:
    """The backbone's tensors, checked by their hash.

    For a detector, whose trained layers fit these very weights and no others of their shape.
    """
    return _load_exact(find_backbone(needed_by="training or exporting this architecture"))


@lru_cache(maxsize=1)
def _load_exact(path: Path) -> Tensors:
    if file_hash(path) != _SHA256:
        raise ModelError(f"{path}: is damaged, or not the weights of {BACKBONE}: {_HOW_TO_GET}")
    return {name: value for name, value in load_file(path).items() if "layer4" not in name}


def folded(tensors: Tensors, convolution: str, norm: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The kernel and bias of a convolution, with its batch normalisation folded in."""
    gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
    bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
    return tensors[f"{convolution}.weight"] * gain[:, None, None, None], bias


def fetch_backbone() -> Path:
    """Download the weights into the hub's cache. Only for commands that a person runs."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(BACKBONE, WEIGHTS_FILE, revision=REVISION))
    except Exception as error:  # The hub's client raises those of its HTTP library as well.
        cause = type(error).__name__
        raise ModelError(
            f"the weights of {BACKBONE} could not be downloaded ({cause}): {_HOW_TO_GET}"
        ) from error
