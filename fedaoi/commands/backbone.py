"""`fedaoi backbone`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from fedaoi.commands.data_options import printable
from fedaoi.commands.model_options import Json
from models.errors import ModelError


def backbone(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write them into this folder, to carry to a plant."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Download, once, the pretrained weights for good boards, names and some detectors."""
    from fedaoi.backbone import LICENCE, copy_to, find_or_fetch, folder_in_use, require_whole
    from models.backbone.weights import BACKBONE, WEIGHTS_FILE

    if out and out.exists() and not out.is_dir():
        raise ModelError(f"{out}: is a file; name a folder")
    folder = out or folder_in_use()
    weights = folder / WEIGHTS_FILE if folder else None
    if weights is None or not _is_whole(weights):
        weights = find_or_fetch()
        try:
            require_whole(weights)
        except ModelError as error:
            raise ModelError(f"{error}; delete it, and run this again") from None
        if folder:
            weights = copy_to(folder, weights)
    size = weights.stat().st_size
    if as_json:
        about = {"name": BACKBONE, "licence": LICENCE, "bytes": size}
        print(json.dumps({**about, "folder": str(weights.parent)}))
    else:
        print(printable(f"{BACKBONE} ({size / 1e6:.0f} MB, {LICENCE}) is in {weights.parent}"))


def _is_whole(weights: Path) -> bool:
    from fedaoi.backbone import require_whole

    try:
        require_whole(weights)
    except ModelError:
        return False
    return True
