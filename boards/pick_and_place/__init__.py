"""Pick-and-place files, as CAD programs export them and spreadsheets save them again."""

from boards.pick_and_place.columns import Side, Unit
from boards.pick_and_place.placements import Placement, read_placements

__all__ = ["Placement", "Side", "Unit", "read_placements"]
