"""A product's reference: taught from good boards, it finds whatever is unlike them.

`models.golden` outlines the board, finds it in a frame and admits that frame. Then, for each board:

1. `memory_bank` compares the backbone's features, from one INT8 pass at about 352x352 px, with the
   nearest of 16 that are kept for each place and those around it.
2. `pixel_model` compares bright lines, dark lines, lightness, colour and hue with the best blend of
   the good boards. A box is the fault's full width at half its peak.
3. `calibration` gives the limits. Features get 60% of the false rejects, and pixels the rest.
4. The detector runs with the golden board laid over the frame. A class that also fires on the good
   boards there does not count (`known_calls`), but a real defect there still fails as `unknown`.
   Any other call counts at a place that is somewhat unusual, or if it is well above those calls.
5. `signatures` gives the five most unusual places a second look for known faults.

The backbone is ResNet-18 because, on faults painted on good transistors, it separated them better
and ran faster than ResNet-50 and DINOv2-small.
"""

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
