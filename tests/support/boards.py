"""Synthetic boards and small models for the detector's tests."""

from functools import cache

from boards.images import encode_image
from boards.samples import Sample
from boards.synthetic import Design, Look, render
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector

LOOK = Look.random(5, "deep green")


@cache
def design(seed=0, size_wh=(640, 480)):
    return Design.random(500_000 + seed, size_wh)


@cache
def board(seed=0, defects=6, size_wh=(640, 480), layout=0, **options):
    image, boxes = render(design(layout, size_wh), LOOK, seed, defects, **options)
    image.flags.writeable = False
    return image, boxes


def write_samples(folder, count, size_wh=(320, 256), with_golden=False, **options):
    golden = None
    if with_golden:
        (golden := folder / "golden.png").write_bytes(
            encode_image(board(99, 0, size_wh)[0], ".png")
        )
    samples = []
    for seed in range(count):
        image, boxes = board(seed, 5, size_wh, **options)
        (path := folder / f"board-{seed}.jpg").write_bytes(encode_image(image))
        samples.append(Sample(path, boxes, golden))
    return samples


@cache
def starter():
    return Inspector(ModelFolder.open(STARTER), threads=1, int8=False)
