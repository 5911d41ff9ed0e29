"""A product's reference: taught from good boards, it finds whatever is unlike them."""

from models.backbone.weights import BACKBONE, fetch_backbone, find_backbone
from models.reference.calibration import DEFAULT_FALSE_REJECTS, FALSE_REJECTS_RANGE
from models.reference.reference import Reference
from models.reference.reference_data import GoodBoard
from models.reference.teaching import MAX_BOARDS, teach

__all__ = [
    "BACKBONE",
    "DEFAULT_FALSE_REJECTS",
    "FALSE_REJECTS_RANGE",
    "MAX_BOARDS",
    "GoodBoard",
    "Reference",
    "fetch_backbone",
    "find_backbone",
    "teach",
]
