"""Whether the model inspects, and whether this machine can train."""

from pathlib import Path

from fedaoi.doctor.result import CheckResult
from models.errors import ModelError
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector
from models.training.availability import HOW_TO_INSTALL, can_train
from service.errors import ServiceError
from service.job import Job


def released_folder(state_dir: Path, first: Path) -> Path:
    """The aggregator's latest release, or `first` before there is one."""
    folders = [path for path in state_dir.glob("releases/*") if path.name.isdecimal()]
    return max(folders, key=lambda path: int(path.name), default=first)


def check_model(path: Path, runtime: str, is_state: bool) -> CheckResult:
    """Whether a model loads and runs. `is_state` says that the service keeps this folder."""
    if is_state:
        remedy = "Restart the service, which turns to another copy, or restore a backup."
    elif path == STARTER:
        remedy = "Install fedaoi again."
    else:
        remedy = "Set model to a whole folder from `fedaoi train` or `fedaoi export`."
    try:
        folder = ModelFolder.open(path)
        if runtime == "openvino":
            remedy = 'Install the extra openvino, or set inspection.runtime = "auto".'
        Inspector(folder, threads=1, runtime=runtime).self_check()
    except ModelError as error:
        return CheckResult("model", "failed", str(error), remedy)
    return CheckResult("model", "ok", f"{folder.manifest.id} matches its hashes, and runs")


def check_training() -> CheckResult:
    """Whether PyTorch and the training code load, in a child process."""
    if not can_train():
        return CheckResult("training", "ok", f"not installed: {HOW_TO_INSTALL}")
    try:
        version = Job(_load_training, niceness=10).result()
    except ServiceError as error:
        remedy = "Install fedaoi again, with torch and torchvision from the same index."
        return CheckResult("training", "failed", f"PyTorch does not load: {error}", remedy)
    return CheckResult("training", "ok", f"PyTorch {version} loads")


def _load_training() -> str:
    import torch
    import torchvision  # noqa: F401  # the one that fails beside another build of torch

    import models.training.finetune  # noqa: F401

    return str(torch.__version__)
