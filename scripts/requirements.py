"""Prints some of fedaoi's requirements for pip, one a line.

requirements.py pytorch|inspecting|EXTRA

An extra can only add to a package's requirements, so the smaller set is made here. This runs before
anything is installed, and so uses the standard library alone.
"""

import sys
import tomllib
from pathlib import Path

_PYTORCH = ("torch",)
_TRAINING = (*_PYTORCH, "ultralytics")

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
every = project["project"]["dependencies"]
parts = {
    **project["project"]["optional-dependencies"],
    "pytorch": [line for line in every if line.startswith(_PYTORCH)],
    "inspecting": [line for line in every if not line.startswith(_TRAINING)],
}
print(*parts[sys.argv[1]], sep="\n")
