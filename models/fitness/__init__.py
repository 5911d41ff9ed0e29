"""Whether a picture is fit to judge a board by: whole, sharp, well lit and large enough."""

from models.fitness.alone import check_alone
from models.fitness.errors import UnfitPicture
from models.fitness.frame import check_frame
from models.fitness.measures import Measures, measure
from models.fitness.mosaic import check_mosaic
from models.fitness.norms import Norms
from models.fitness.size import check_size

__all__ = [
    "Measures",
    "Norms",
    "UnfitPicture",
    "check_alone",
    "check_frame",
    "check_mosaic",
    "check_size",
    "measure",
]
