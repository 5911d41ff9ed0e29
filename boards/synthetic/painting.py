"""From a design and a look to a photograph."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from boards.boxes import Boxes
from boards.images import Image
from boards.samples import STARTER_CLASSES
from boards.synthetic.defects import Damage, damage
from boards.synthetic.design import Design
from boards.synthetic.look import Look
from boards.synthetic.shapes import Mask, coverage, disc, empty_mask, fill, rectangle

Field = NDArray[Any]
_PART_COLOURS = ((28, 28, 30), (45, 42, 40), (90, 130, 170), (150, 110, 60), (140, 175, 200))


def render(
    design: Design,
    look: Look,
    seed: int,
    defects: int = 0,
    classes: Sequence[str] = STARTER_CLASSES,
    large: bool = False,
) -> tuple[Image, Boxes]:
    """One board with up to `defects` defects. Lighting, dust and noise differ with `seed`.

    With `large`, the first defect is a splash or a void of 100 px or more, where one fits.
    """
    rng = np.random.default_rng([seed, 3])
    exposed = empty_mask(design.size_wh)
    for pad in design.pads if look.tented_vias else (*design.pads, *design.vias):
        pad.draw(exposed)
    bodies = _part_bodies(design)
    if look.binarised:
        # In a two-level scan an undrilled pad is just a pad.
        kinds = [name for name in classes if name != "missing_hole"]
        damaged = damage(rng, design, _holes(design, grow=3), defects, kinds, large)
        return _scan(rng, design, damaged), damaged.boxes
    hidden = cv2.dilate(exposed | design.silkscreen | bodies, np.ones((7, 7), np.uint8))
    damaged = damage(rng, design, np.asarray(hidden, np.uint8), defects, classes, large)

    picture = _paint_copper(rng, design, look, damaged)
    _lay(picture, design.silkscreen & ~exposed, look.ink, opacity=0.9)
    _paint_pads(rng, picture, design, look, exposed)
    _paint_holes(rng, picture, design, look, damaged)
    _paint_parts(picture, design, bodies)
    edge = design.border
    picture[:edge] = picture[-edge:] = picture[:, :edge] = picture[:, -edge:] = look.conveyor
    return _photograph(rng, picture, look), damaged.boxes


def _mottle(rng: np.random.Generator, size_wh: tuple[int, int], grain: float) -> Field:
    """Smooth noise of about unit spread, in blotches of `grain` pixels."""
    cells = (int(size_wh[1] / grain) + 2, int(size_wh[0] / grain) + 2)
    noise = rng.standard_normal(cells, np.float32)
    return cv2.resize(noise, size_wh, interpolation=cv2.INTER_CUBIC)


def _lay(picture: Field, mask: Mask, colour: ArrayLike, opacity: float = 1) -> None:
    """Blend in one colour, or a whole picture, where the mask is set."""
    cover = coverage(mask)
    cells = np.nonzero(cover)
    paint = np.asarray(colour, np.float32)
    paint = paint[cells] if paint.ndim == 3 else paint
    picture[cells] += (paint - picture[cells]) * (cover[cells] * opacity)[:, None]


def _tinted(field: Field, colour: Field, offset: ArrayLike = (0, 0, 0)) -> Field:
    return cv2.transform(field[..., None], np.column_stack([colour, offset]).astype("f"))


def _slope(height: Field, towards_xy: tuple[float, float]) -> Field:
    smooth = cv2.GaussianBlur(height, (0, 0), 0.8)
    x, y = towards_xy
    return cv2.filter2D(smooth, -1, np.array([[0, -y, 0], [-x, 0, x], [0, y, 0]], np.float32))


def _holes(design: Design, grow: float = 0) -> Mask:
    mask = empty_mask(design.size_wh)
    for pad in (*design.pads, *design.vias):
        if pad.drill:
            disc(mask, pad.centre, pad.drill + grow)
    return mask


def _part_bodies(design: Design) -> Mask:
    mask = empty_mask(design.size_wh)
    for part in design.mounted:
        low, high = part.bounds
        across = 1 if part.pads[0].heading in (2, 6) else 0
        size = high - low
        size[across] -= part.pads[0].size_wh[across] * (2 if part.kind == "axial" else 1.2)
        fill(mask, rectangle((low + high) / 2, size))
    return mask


def _paint_copper(rng: np.random.Generator, design: Design, look: Look, damaged: Damage) -> Field:
    clean, copper = coverage(design.copper), coverage(damaged.copper)
    # Stray copper is thinner than the plated kind, and a void may not be etched through.
    height = clean + (copper - clean) * np.float32(rng.uniform(0.7, 1.05))
    openings = coverage(design.hatch) * copper
    picture = _tinted(height - openings * 0.7, look.trace - look.laminate, look.laminate)
    relief = _slope(height - openings, look.relief_xy)
    relief *= 1 + 0.3 * _mottle(rng, design.size_wh, 12)
    if rng.random() < 0.6:
        relief *= 1 - cv2.dilate(np.abs(copper - clean), np.ones((3, 3), np.uint8))
    picture += _tinted(np.maximum(relief, 0), np.full(3, 75.0 * look.glare))
    picture += _tinted(np.minimum(relief, 0), look.laminate * 0.8)
    return picture


def _paint_pads(
    rng: np.random.Generator, picture: Field, design: Design, look: Look, exposed: Mask
) -> None:
    cover = coverage(exposed)
    shadow = 1 - np.minimum(cv2.GaussianBlur(cover, (0, 0), 2.2) * 2, 1) * rng.uniform(0, 0.75)
    picture *= shadow[..., None]
    dome = cv2.GaussianBlur(cover - coverage(_holes(design)), (0, 0), 1.6)
    shine = 0.1 * _mottle(rng, design.size_wh, 2.5) + 0.13 * _mottle(rng, design.size_wh, 7)
    shine += np.abs(_slope(dome, (2.2, 1.2))) * np.maximum(
        _mottle(rng, design.size_wh, 30) + 0.6, 0
    )
    _lay(picture, exposed, _tinted(0.95 + shine * look.glare, look.finish))


def _paint_holes(
    rng: np.random.Generator, picture: Field, design: Design, look: Look, damaged: Damage
) -> None:
    walls, openings, undrilled = (empty_mask(design.size_wh) for _ in range(3))
    for pad in (*design.pads, *design.vias):
        if pad in damaged.undrilled:
            radius = pad.size_wh.min() * rng.uniform(0.17, 0.32)
            disc(undrilled, pad.centre + rng.normal(0, 0.5, 2), radius)
        elif pad.drill:
            disc(walls, pad.centre, pad.drill + 0.9)
            disc(openings, pad.centre + np.array(look.relief_xy), pad.drill * 0.8)
    _lay(picture, walls, look.finish * 0.45, opacity=rng.uniform(0.2, 0.8))
    _lay(picture, openings, look.hole, opacity=rng.uniform(0.7, 1))
    _lay(picture, undrilled, look.laminate + (look.trace - look.laminate) * rng.uniform(-0.3, 0.7))


def _paint_parts(picture: Field, design: Design, bodies: Mask) -> None:
    if not design.mounted:
        return
    colours = np.zeros_like(picture)
    for index, part in enumerate(design.mounted):
        low, high = (corner.astype(int) for corner in part.bounds)
        colour = _PART_COLOURS[0 if part.kind == "soic" else index % len(_PART_COLOURS)]
        cv2.rectangle(colours, (low - 1).tolist(), (high + 1).tolist(), colour, cv2.FILLED)
        x, y = ((low + high) // 2).tolist()
        font = cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(
            marking := np.zeros((10, 16), np.uint8), str(index + 10), (1, 8), font, 0.3, 255
        )
        area = colours[y - 5 : y + 5, x - 8 : x + 8]
        area += marking[: area.shape[0], : area.shape[1], None] * 0.4
    _lay(picture, bodies, colours)


def _photograph(rng: np.random.Generator, picture: Field, look: Look) -> Image:
    """Camera faults: dust, fibres, uneven light, poor focus, motion and noise."""
    size_wh = picture.shape[1], picture.shape[0]
    dust = np.zeros(picture.shape[:2], np.uint8)
    for _ in range(rng.poisson(dust.size / 30_000)):
        start = rng.random(2) * size_wh
        path = start + np.cumsum(rng.normal(0, rng.choice([0.4, 0.4, 0.4, 5]), (4, 2)), axis=0)
        level = int(rng.integers(10, 60))
        cv2.polylines(dust, [path.astype(np.int32)], False, level, 1, cv2.LINE_AA)
    light = 1 + 0.07 * _mottle(rng, size_wh, 300) + 0.02 * _mottle(rng, size_wh, 10)
    picture = picture * (light * rng.uniform(0.92, 1.08))[..., None] + dust[..., None]
    motion = 1.6 if rng.random() < 0.1 else 1
    picture = cv2.GaussianBlur(picture, (0, 0), sigmaX=look.blur * motion, sigmaY=look.blur)
    picture = picture + (rng.standard_normal(dust.shape, np.float32) * look.noise)[..., None]
    return np.clip(picture, 0, 255).astype(np.uint8)


def _scan(rng: np.random.Generator, design: Design, damaged: Damage) -> Image:
    """A thresholded line scan: black copper on white, with ragged edges."""
    copper = cv2.GaussianBlur(coverage(damaged.copper & ~_holes(design)), (0, 0), 0.8)
    copper = copper + _mottle(rng, design.size_wh, 2.5) * rng.uniform(0.02, 0.09)
    white = (copper < rng.uniform(0.4, 0.6)).astype(np.uint8) * 255
    return np.asarray(cv2.cvtColor(white, cv2.COLOR_GRAY2BGR), np.uint8)
