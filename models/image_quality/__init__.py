"""Whether a picture is fit to judge a board by: whole, sharp, well lit and large enough.

The limits below are in pixels at the product's scale, or the camera's own where that is over 1.
Each is given first for a picture with no good board, and then against good boards, where only the
board's part of the frame is measured.

- Out of focus: a blur of about sigma 2 px; about sigma 1.5 px more than theirs.
- Smeared: motion of about 7 px; the same, unless they show as much.
- Too dark: the brightest 0.5% is under level 88, or 66 in a grey picture; under 62% of their level.
- Overexposed: 65% is clipped, or 35% in one colour, or a coloured picture has nothing darker than
  level 145; 12% more is clipped than a third more light would clip on them.
- Glare: a white patch that fades at its rim covers 0.6%; it covers 0.4% more than 1.5 times their
  largest pale part.
- Too small: the long side is under 180 px, or under 640 px with tracks only about 6 px apart; it
  does not align at their scale.
- No board: only noise, straight lines or an even texture, or a featureless region that covers 75%
  (50% if dark) and does not surround the board; it does not align.
- A smudge: not checked; a place of 48 px has under 45% of the golden board's edges.

Every product refuses a picture that is blank, only a caption, under 32 px on a side, an undecoded
Bayer mosaic, or cut off by a band of one exact colour over 4% of it.

Limits start from the worst good board, but only within a fixed reach of the median one, so that one
soft or dark picture among them does not switch a check off.

With no good board, these can go unnoticed: shrinking to a half or a third, a smear of 40 px or
more, light that makes a board look like one of another colour, a cover over less than half of it,
and an empty belt in a picture that is binarised or under 300 px.
"""

from models.image_quality.alone import Appearance, check_alone
from models.image_quality.errors import UnfitPicture
from models.image_quality.frame import check_frame
from models.image_quality.measures import Measures, measure
from models.image_quality.mosaic import check_mosaic
from models.image_quality.norms import Norms
from models.image_quality.smudge import check_smudge
from models.image_quality.usual import Usual

__all__ = [
    "Appearance",
    "Measures",
    "Norms",
    "UnfitPicture",
    "Usual",
    "check_alone",
    "check_frame",
    "check_mosaic",
    "check_smudge",
    "measure",
]
