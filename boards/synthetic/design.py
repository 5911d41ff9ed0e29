"""A board's layout: pads, traces, copper pour and silkscreen."""

from dataclasses import dataclass

import cv2
import numpy as np

from boards.synthetic.footprints import Footprint, Pad, random_footprint
from boards.synthetic.routing import Router, bus
from boards.synthetic.shapes import (
    FINE,
    Mask,
    Point,
    disc,
    distance_from,
    empty_mask,
    fill,
    rectangle,
    stroke,
    where,
)


@dataclass(frozen=True, eq=False)
class Design:
    """The layout of a synthetic board, as masks and pads, with no colours."""

    size_wh: tuple[int, int]
    border: int
    """Pixels of conveyor that show around the board."""
    copper: Mask
    hatch: Mask
    """Openings in a hatched pour."""
    silkscreen: Mask
    pads: tuple[Pad, ...]
    vias: tuple[Pad, ...]
    mounted: tuple[Footprint, ...]
    """Footprints that carry a part."""

    @classmethod
    def random(cls, seed: int, size_wh: tuple[int, int] = (640, 480)) -> "Design":
        rng = np.random.default_rng([seed, 1])
        width = float(np.exp(rng.uniform(np.log(3.2), np.log(17))))
        gap = float(np.clip(width * rng.uniform(0.4, 1.4), 3.2, 15))
        unit = float(np.clip(width * 1.1 + rng.uniform(10, 19), 14, 40))
        border = int(rng.integers(3, 14))
        router = Router(size_wh, border, gap)
        copper = empty_mask(size_wh)
        for trace in bus(rng, size_wh, width + gap) if rng.random() < 0.6 else ():
            router.claim_trace(trace, width)
            stroke(copper, trace, width)
        footprints = _place(rng, router, size_wh, unit)
        pads = [pad for footprint in footprints for pad in footprint.pads]
        grounded, ends, vias = _route(rng, router, copper, pads, width, unit)
        for pad in (*pads, *ends, *vias):
            pad.draw(copper)
        hatch = empty_mask(size_wh)
        if rng.random() < 0.2:
            _letter(rng, router, copper, size_wh)
        if rng.random() < 0.7:
            pour = _pour(rng, copper, border, gap)
            _join_to_pour(rng, copper, pour, grounded, gap)
            copper |= pour
            if rng.random() < 0.18:
                hatch = _hatch(rng, pour)
        silkscreen = empty_mask(size_wh)
        if rng.random() < 0.5:
            _print_legend(rng, silkscreen, footprints)
        assembled = rng.random() < 0.2
        mounted = [f for f in footprints if assembled and f.kind in ("chip", "soic", "axial")]
        return cls(
            size_wh, border, copper, hatch, silkscreen, (*pads, *ends), tuple(vias), tuple(mounted)
        )


def _place(
    rng: np.random.Generator, router: Router, size_wh: tuple[int, int], unit: float
) -> list[Footprint]:
    placed: list[Footprint] = []
    net = 0
    wanted = size_wh[0] * size_wh[1] / unit**2 * rng.uniform(0.06, 0.14)
    for _ in range(int(wanted * 3) + 20):
        footprint = random_footprint(rng, rng.random(2) * size_wh, unit)
        low, high = footprint.bounds
        if not router.is_free(low - unit / 3, high + unit / 3):
            continue
        placed.append(footprint)
        for pad in footprint.pads:
            net += 1
            router.claim_pad(pad, net)
        if net >= wanted:
            break
    return placed


def _route(
    rng: np.random.Generator,
    router: Router,
    copper: Mask,
    pads: list[Pad],
    usual_width: float,
    unit: float,
) -> tuple[list[Pad], list[Pad], list[Pad]]:
    """Draw the traces. Returns the pads left without one, and the traces' end pads and vias."""
    unrouted: list[Pad] = []
    ends: list[Pad] = []
    vias: list[Pad] = []
    via_share, teardrops = rng.choice([0, 0.3, 0.8]), rng.random() < 0.35
    for net, pad in enumerate(pads, start=1):
        width = usual_width * rng.choice([0.6, 1, 1.7], p=[0.12, 0.76, 0.12])
        width = float(np.clip(width, 2.5, pad.size_wh.min() * 0.9))
        is_via = rng.random() < via_share
        radius = max(width / 2 + 2.5, unit * (0.25 if is_via else 0.45))
        points = router.route(rng, pad, net, width, radius)
        if points is None:
            unrouted.append(pad)
            continue
        stroke(copper, points, width)
        if teardrops and pad.drill:
            for step, point in enumerate(points[:10]):
                disc(copper, point, max(width / 2, pad.size_wh.min() / 2 * (1 - step / 11)))
        end = Pad(points[-1], np.full(2, 2 * radius), "round", radius * rng.uniform(0.3, 0.5))
        (vias if is_via else ends).append(end)
    return unrouted, ends, vias


def _pour(rng: np.random.Generator, copper: Mask, border: int, gap: float) -> Mask:
    taken = copper.copy()
    cv2.rectangle(taken, (0, 0), taken.shape[::-1], 255, 2 * border * FINE)
    # Growing back from a core removes slivers, as a layout tool's minimum width does.
    rounding = rng.uniform(0.7, 3.2)
    core = where(distance_from(taken) > gap + rounding)
    _, islands, stats, _ = cv2.connectedComponentsWithStats(core)
    keep = stats[:, cv2.CC_STAT_AREA] > rng.uniform(260, 900) * FINE**2
    keep[0] = False
    return where(distance_from(where(keep)[np.asarray(islands, np.int32)]) <= rounding)


def _join_to_pour(
    rng: np.random.Generator, copper: Mask, pour: Mask, pads: list[Pad], gap: float
) -> None:
    """Thermal-relief spokes, which look much like shorts and are not."""
    width, share = rng.uniform(2.5, 6), rng.choice([0, 0.6])
    for pad in pads:
        if rng.random() >= share or not pad.drill:
            continue
        ways = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
        ends = pad.centre + ways * (pad.size_wh / 2 + gap + 2)
        cells = np.clip((ends * FINE).astype(int), 0, np.array(pour.shape[::-1]) - 1)
        reached = ends[pour[cells[:, 1], cells[:, 0]] > 0]
        for end in reached if len(reached) > 1 else ():
            stroke(copper, [pad.centre, end], width)


def _hatch(rng: np.random.Generator, pour: Mask) -> Mask:
    pitch = int(rng.integers(5, 10)) * FINE
    opening = round(pitch * rng.uniform(0.25, 0.5))
    rows, columns = (np.arange(side) % pitch < opening for side in pour.shape)
    inner = np.asarray(cv2.erode(pour, np.ones((pitch, pitch), np.uint8)), np.uint8)
    return where(rows[:, None] & columns) & inner


def _write(rng: np.random.Generator, mask: Mask, corner: Point, height: float) -> None:
    text = f"{rng.choice(list('RCUJDPQL'))}{rng.integers(1, 120)}"
    ink = np.zeros((round(height * FINE * 1.3), round(height * FINE * 3.2)), np.uint8)
    origin = (0, round(height * FINE))
    size = height * FINE / 24
    cv2.putText(ink, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size, 255, int(rng.integers(2, 5)))
    turned = np.rot90(where(ink > 127), int(rng.integers(4)))
    left, top = np.maximum(corner * FINE, 0).astype(int)
    area = mask[top : top + turned.shape[0], left : left + turned.shape[1]]
    area |= turned[: area.shape[0], : area.shape[1]]


def _letter(
    rng: np.random.Generator, router: Router, copper: Mask, size_wh: tuple[int, int]
) -> None:
    for _ in range(12):
        corner, height = rng.random(2) * size_wh, rng.uniform(12, 26)
        if router.is_free(corner, corner + height * 3.2):
            _write(rng, copper, corner, height)


def _print_legend(rng: np.random.Generator, silkscreen: Mask, footprints: list[Footprint]) -> None:
    line, height = rng.uniform(1.3, 3), rng.uniform(8, 16)
    for footprint in footprints:
        low, high = footprint.bounds
        if rng.random() < 0.55:
            outline = rectangle((low + high) / 2, high - low + rng.uniform(5, 12))
            stroke(silkscreen, [*outline, outline[0]], line)
        if rng.random() < 0.6:
            _write(rng, silkscreen, np.array([high[0] + 7, low[1]]), height)
        if rng.random() < 0.1:
            fill(silkscreen, rectangle(low - 8, rng.uniform(3, 8, 2)))
