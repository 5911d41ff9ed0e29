"""A small and a large product, neither of which inspection was tuned on."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.station_rig import defective_boards
from benchmarks.support.commands import public_data
from boards.boxes import Boxes
from boards.images import decode_image, encode_image
from boards.synthetic import Design, Look, render
from boards.synthetic.unnamed import paint_fault

_TAUGHT, _TESTED = 8, 6
_LARGE_WH = 2048, 1536


@dataclass(frozen=True)
class Product:
    """The contents of its pictures' files."""

    title: str
    taught: list[bytes]
    good: list[bytes]
    defective: list[tuple[bytes, Boxes]]
    can_train: bool = False
    """Whether the faults have the starter's classes."""


def _small() -> Product:
    taught, good = (
        list(map(Path.read_bytes, sorted(public_data().glob(f"line-webcam/{folder}/*"))))
        for folder in ("reference", "line")
    )
    images = (decode_image(data, "good") for data in good[:_TESTED])
    painted = (paint_fault(image, "scratch", seed) for seed, image in enumerate(images))
    defective = [(encode_image(image), fault) for image, fault in painted]
    return Product("`line-webcam`, 0.3 megapixels", taught[::2], good[:_TESTED], defective)


def _large() -> Product:
    design, look = Design.random(1, _LARGE_WH), Look.random(1)
    good = [encode_image(render(design, look, 100 + n)[0]) for n in range(_TAUGHT + _TESTED)]
    defective = defective_boards(_TESTED, _LARGE_WH)
    return Product("Drawn, 3.1 megapixels", good[:_TAUGHT], good[_TAUGHT:], defective, True)


SIZES = {"small": _small, "large": _large}
