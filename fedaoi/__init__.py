"""Federated optical inspection of printed circuit boards.

    from fedaoi import STARTER, Inspector, ModelFolder

    inspection = Inspector(ModelFolder.open(STARTER)).inspect_file("board.jpg")
    print(inspection.verdict, inspection.defects.to_json())

The names in `__all__` are the Python interface, which docs/python.md describes. None of them needs
PyTorch. The modules of this package are the command line, and are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "STARTER",
    "Boxes",
    "DataError",
    "Golden",
    "Inspection",
    "Inspector",
    "ModelError",
    "ModelFolder",
    "Recipe",
    "Reference",
    "draw_explanations",
    "draw_inspection",
    "find_backbone",
    "read_image",
    "teach",
]
_MODULES = {
    "Boxes": "boards.boxes",
    "DataError": "boards.errors",
    "read_image": "boards.images",
    "draw_explanations": "models.drawing",
    "draw_inspection": "models.drawing",
    "ModelError": "models.errors",
    "STARTER": "models.folder",
    "ModelFolder": "models.folder",
    "Golden": "models.golden",
    "Inspection": "models.inspector",
    "Inspector": "models.inspector",
    "Recipe": "models.inspector",
    "Reference": "models.reference",
    "find_backbone": "models.reference",
    "teach": "models.reference",
}

if TYPE_CHECKING:
    from boards.boxes import Boxes
    from boards.errors import DataError
    from boards.images import read_image
    from models.drawing import draw_explanations, draw_inspection
    from models.errors import ModelError
    from models.folder import STARTER, ModelFolder
    from models.golden import Golden
    from models.inspector import Inspection, Inspector, Recipe
    from models.reference import Reference, find_backbone, teach
else:
    # Every command imports this package, and most need neither OpenCV nor NumPy. So the names are
    # loaded on first use (PEP 562).
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
