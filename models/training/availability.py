"""Whether this installation can train, which one that only inspects cannot."""

from importlib.util import find_spec

PACKAGES = ("torch", "torchvision", "ultralytics")
HOW_TO_INSTALL = (
    "this installation only inspects and labels, and training or exporting needs PyTorch: run "
    "`sudo scripts/install --with-training`, or `pip install` fedaoi again with its dependencies"
)


def can_train() -> bool:
    """Whether PyTorch is installed. It imports nothing, as the inspecting process must not."""
    return all(map(find_spec, PACKAGES))
