"""Where a model may be written, and how it gets there whole."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fileio.atomic import commit_file, sync
from models.errors import ModelError
from models.folder import CLASSIFIER_FILES, GOLDEN_ONNX, MANIFEST, PLAIN_ONNX, WEIGHTS, int8_name

_OPTIONAL = {GOLDEN_ONNX, int8_name(GOLDEN_ONNX), int8_name(PLAIN_ONNX), *CLASSIFIER_FILES}


def check_target(out: Path) -> None:
    """Raise `ModelError` unless the target is new, empty or an earlier model."""
    if not out.exists():
        return
    if not out.is_dir():
        raise ModelError(f"{out}: is a file, but a model is a folder")
    if any(out.iterdir()) and not ((out / MANIFEST).exists() and (out / WEIGHTS).exists()):
        raise ModelError(f"{out}: holds other files and no model; choose a new folder")
    if out.resolve() == Path.cwd():
        raise ModelError(f"{out}: is the current folder; choose a new folder for the model")


@contextmanager
def drafted(out: Path) -> Iterator[Path]:
    """An empty folder beside `out`, whose files replace the model there if the block succeeds."""
    check_target(out)
    target = out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as scratch:
        (draft := Path(scratch) / "model").mkdir()
        yield draft
        for path in draft.iterdir():
            sync(path)
        _swap_in(draft, target)


def _swap_in(draft: Path, target: Path) -> None:
    """An earlier model is replaced file by file, so that whatever lies beside it stays."""
    if not target.exists():
        commit_file(draft, target)
        return
    written = sorted((path.name for path in draft.iterdir()), key=MANIFEST.__eq__)
    for name in written:
        shutil.move(draft / name, target / name)
    for name in _OPTIONAL - set(written):
        (target / name).unlink(missing_ok=True)
