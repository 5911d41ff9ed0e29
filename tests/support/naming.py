"""Boards with painted faults, and naming them at a running station."""

from functools import cache

from boards.images import encode_image
from boards.synthetic.unnamed import paint_fault
from tests.support.station import board_image
from tests.support.teaching import GOOD_SEEDS


@cache
def painted(kind, seed):
    """The file of one of the good boards with a fault on it, and the fault's box."""
    image, fault = paint_fault(board_image(GOOD_SEEDS[seed % len(GOOD_SEEDS)]), kind, seed)
    return encode_image(image), fault
