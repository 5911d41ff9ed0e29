"""Where a model may be written."""

from pathlib import Path

from models.errors import ModelError
from models.folder import MANIFEST, WEIGHTS


def check_target(out: Path) -> None:
    """Only a new or empty folder, or an earlier model, may be replaced."""
    if not out.exists():
        return
    if not out.is_dir():
        raise ModelError(f"{out}: is a file, but a model is a folder")
    if any(out.iterdir()) and not ((out / MANIFEST).exists() and (out / WEIGHTS).exists()):
        raise ModelError(f"{out}: holds other files and no model; choose a new folder")
    if out.resolve() == Path.cwd():
        raise ModelError(f"{out}: is the current folder; choose a new folder for the model")
