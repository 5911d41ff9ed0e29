"""Whether a picture is fit to judge a board by: whole, sharp, well lit and large enough."""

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
