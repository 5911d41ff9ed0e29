"""Synthetic boards that are each of another design and look, as a starter model needs them."""

from collections.abc import Sequence
from pathlib import Path

from boards.images import encode_image
from boards.samples import STARTER_CLASSES, Sample
from boards.synthetic.design import Design
from boards.synthetic.look import Look
from boards.synthetic.painting import render

_LARGE_EVERY = 6


def write_varied_board(
    folder: Path,
    seed: int,
    classes: Sequence[str] = STARTER_CLASSES,
    with_golden: bool = True,
    defects: int = 16,
) -> Sample:
    design, look = Design.random(seed), Look.random(seed)
    large = defects > 1 and seed % _LARGE_EVERY == 0
    image, boxes = render(design, look, 2 * seed, defects, classes, large)
    suffix, quality = ".png" if look.binarised else ".jpg", 72 + seed * 7 % 25
    path, golden = folder / f"{seed}{suffix}", folder / f"{seed}-clean{suffix}"
    path.write_bytes(encode_image(image, suffix, quality))
    if not with_golden:
        return Sample(path, boxes, group=str(seed))
    golden.write_bytes(encode_image(render(design, look, 2 * seed + 1)[0], suffix, quality))
    return Sample(path, boxes, golden, group=str(seed))
