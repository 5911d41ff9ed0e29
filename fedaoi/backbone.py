"""Getting the backbone's weights for a person, and putting them where a service finds them."""

import os
import sys
from pathlib import Path

from safetensors import SafetensorError, safe_open

from fileio.atomic import write_atomically
from models.backbone.weights import (
    BACKBONE,
    FOLDER_VARIABLE,
    REVISION,
    WEIGHTS_FILE,
    fetch_backbone,
    find_backbone,
)
from models.errors import ModelError
from models.networks.architectures import architecture_named

LICENCE = "Apache-2.0"
INSTALLED_FOLDER = Path("/usr/local/share/fedaoi/backbone")
"""Made by scripts/install, and named by the stations' units, which cannot see any home folder."""
_ANSWER_SECONDS = 10


def find_or_fetch() -> Path:
    """The weights on this machine, or else from the hub, which is said on standard error."""
    try:
        return find_backbone()
    except ModelError:
        print(f"Downloading {BACKBONE} ({LICENCE}) from the Hugging Face hub.", file=sys.stderr)
        return fetch_if_online()


def fetch_for(architecture: str) -> None:
    """Find or download the backbone, if networks of this architecture are built on it."""
    if architecture_named(architecture).pretrained:
        find_or_fetch()


def fetch_if_online() -> Path:
    """Download the backbone. Offline, fail at once and not after half a minute of retries."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        address = hf_hub_url(BACKBONE, WEIGHTS_FILE, revision=REVISION)
        get_hf_file_metadata(address, timeout=_ANSWER_SECONDS)
    except Exception as error:  # The hub's client raises those of its HTTP library as well.
        raise ModelError(
            f"the weights of {BACKBONE} could not be downloaded ({type(error).__name__}): run "
            "`fedaoi backbone --out FOLDER` on a machine that is online, and name that folder in "
            f"{FOLDER_VARIABLE}, or in --backbone of scripts/install"
        ) from error
    return fetch_backbone()


def require_whole(weights: Path) -> None:
    """Raise `ModelError` for a file that was cut short, as on a stick pulled out too soon."""
    try:
        with safe_open(weights, "numpy"):
            pass
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{weights}: is damaged or cannot be read ({error})") from None


def copy_to(folder: Path, weights: Path) -> Path:
    """Put the weights in `folder`, readable by a service, with a note of what they are."""
    about = f"{WEIGHTS_FILE} is {BACKBONE}, from the Hugging Face hub, under {LICENCE}.\n"
    write_atomically(folder / WEIGHTS_FILE, weights.read_bytes())
    write_atomically(folder / "NOTICE-backbone.txt", about.encode())
    return folder / WEIGHTS_FILE


def folder_in_use() -> Path | None:
    """Where this machine's stations look, if that is not the hub's cache and can be written."""
    if named := os.environ.get(FOLDER_VARIABLE):
        return Path(named)
    return INSTALLED_FOLDER if os.access(INSTALLED_FOLDER, os.W_OK) else None
