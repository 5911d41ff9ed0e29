"""Where the backbone's pretrained weights come from: a folder, or the Hugging Face hub."""

import os
from contextlib import suppress
from pathlib import Path

from models.errors import ModelError

BACKBONE = "timm/resnet18.a1_in1k"
"""ResNet-18 trained on ImageNet, under Apache-2.0."""
WEIGHTS_FILE = "model.safetensors"
FOLDER_VARIABLE = "FEDAOI_BACKBONE"

_HOW_TO_GET = (
    "run `fedaoi backbone` to download them, or `fedaoi backbone --out FOLDER` on a machine that "
    f"is online, and name that folder in --backbone, inspection.backbone or {FOLDER_VARIABLE}"
)


def find_backbone(folder: Path | None = None) -> Path:
    """The weights in `folder`, or else in $FEDAOI_BACKBONE or the hub's cache. Never downloads."""
    from huggingface_hub import try_to_load_from_cache

    if named := folder or os.environ.get(FOLDER_VARIABLE):
        if (path := Path(named) / WEIGHTS_FILE).is_file():
            return path
        raise ModelError(f"teaching needs the weights of {BACKBONE} at {path}: {_HOW_TO_GET}")
    with suppress(OSError):  # a service may not read the home folder that holds the cache
        if isinstance(cached := try_to_load_from_cache(BACKBONE, WEIGHTS_FILE), str):
            return Path(cached)
    raise ModelError(f"teaching needs the weights of {BACKBONE}: {_HOW_TO_GET}")


def fetch_backbone() -> Path:
    """Download the weights into the hub's cache. Only for commands that a person runs."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(BACKBONE, WEIGHTS_FILE))
    except Exception as error:  # The hub's client raises those of its HTTP library as well.
        cause = type(error).__name__
        raise ModelError(
            f"the weights of {BACKBONE} could not be downloaded ({cause}): {_HOW_TO_GET}"
        ) from error
