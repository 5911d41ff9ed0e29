"""Whether sound pictures are accepted and spoiled ones stopped. Prints one line of JSON.

python -m benchmarks.image_quality sound|spoiled|empty|cost
"""

import json
import random
import time
import tracemalloc
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import cv2
import numpy as np
import typer

from agent.inspection.usual_pictures import AppearanceLearner
from benchmarks.support.commands import public_data
from boards.boxes import Boxes
from boards.dataset import read_dataset
from boards.disturbance import disturb
from boards.errors import DataError
from boards.images import Image, encode_image, read_image, rescale
from boards.picture_formats import IMAGE_SUFFIXES
from boards.spoiling import SPOILINGS, defocus, spoil, unwritten
from boards.synthetic import Design, Look, render
from models.folder import STARTER, ModelFolder
from models.golden import Golden
from models.image_quality import (
    Appearance,
    Norms,
    UnfitPicture,
    Usual,
    check_alone,
    check_frame,
    check_mosaic,
    measure,
)
from models.inspector import Inspector, Recipe
from models.reference import find_backbone, teach

_SETS = (
    *("hripcb", "full-size", "deeppcb", "transistor", "line-webcam", "solder", "neu-det"),
    *("power-supply", "conveyor/line"),
)
_MASKS = ("deep green", "black", "white", "line scan", "blue", "red", "green", "yellow")
_FIRST_SYNTHETIC = 3_000_000
_TAUGHT_FROM = 8
_CAUSES = {
    "defocus": "out of focus",
    "smear": "smeared",
    "dim": "dark",
    "overexposure": "overexposed",
    "glare": "glare",
    "unwritten": "partly blank",
    "mosaic": "mosaic",
    "thumbnail": "too small",
}


class Task(StrEnum):
    """What to measure."""

    SOUND = "sound"
    SPOILED = "spoiled"
    EMPTY = "empty"
    COST = "cost"


@dataclass(frozen=True)
class Board:
    """A defective board, and a way to get numbered pictures of good boards of its product."""

    image: Image
    defects: Boxes
    good: Callable[[int], Image]


def _taught(board: Board) -> Recipe:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{take}.png") for take in range(_TAUGHT_FROM)]
        for take, path in enumerate(paths):
            path.write_bytes(encode_image(board.good(take), ".png"))
        return Recipe(reference=teach(paths, find_backbone(), _inspector().folder, threads=1))


ARMS: dict[str, Callable[[Board], Recipe]] = {
    "alone": lambda board: Recipe(),
    "golden": lambda board: Recipe(golden=Golden(board.good(0))),
    "reference": _taught,
}


def main(
    task: Task,
    boards: Annotated[int, typer.Option(help="Spoiled boards of each source.")] = 16,
    arm: Annotated[list[str] | None, typer.Option(help=f"Any of {', '.join(ARMS)}.")] = None,
    seed: int = 0,
) -> None:
    """Everything runs on one thread."""
    cv2.setNumThreads(1)
    if task == Task.COST:
        result = _cost()
    elif task == Task.EMPTY:
        result = _nothing_to_see(public_data())
    elif task == Task.SOUND:
        result = {"alone": _sound_alone(public_data()), "compared": _sound_compared(public_data())}
    else:
        arms = arm or list(ARMS)
        result = {
            "hripcb": _spoiled(_hripcb_boards(public_data(), boards, seed), arms),
            "synthetic": _spoiled(_synthetic_boards(boards, seed), arms),
        }
    print(json.dumps({"task": task, **result}))


def _refusals(checks: Iterable[Callable[[], object]]) -> dict[str, Any]:
    causes: Counter[str] = Counter()
    pictures = 0
    for check in checks:
        pictures += 1
        try:
            check()
        except UnfitPicture as error:
            causes[str(error).split(":")[0].split(",")[0]] += 1
    return {"pictures": pictures, "refused": causes.total(), "causes": causes}


def _pictures(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(path for path in paths if "ground_truth" not in path.parts)


def _alone(image: Image, scale: float = 1) -> Callable[[], Appearance]:
    def check() -> Appearance:
        check_mosaic(image)
        return check_alone(rescale(image, scale), scale)

    return check


def _keep(accepted: list[Appearance], image: Image) -> None:
    accepted.append(_alone(image)())


def _held(learner: AppearanceLearner, picture: Appearance) -> None:
    """As a station with no good boards does, whose first pictures set limits for the rest."""
    if learner.usual:
        learner.usual.check(picture)
    else:
        learner.add(picture)


def _nothing_to_see(data: Path) -> dict[str, Any]:
    """Real pictures that are shrunk or covered, and the part of a real belt beside its board."""
    rng = np.random.default_rng(0)

    def covered(image: Image, share: float, level: int, side: int) -> Image:
        hidden = defocus(unwritten(np.zeros_like(image), share, 255, side), 10) / 255
        cover = rng.normal(level, 3, image.shape)
        return np.asarray((hidden * cover + (1 - hidden) * image).clip(0, 255), np.uint8)

    spoilings: dict[str, Callable[[Image, int], Image]] = {
        "shrunk to a sixth": lambda image, _: rescale(image, 1 / 6),
        "shrunk to a half": lambda image, _: rescale(image, 1 / 2),
        "60% under a dark cover": lambda image, n: covered(image, 0.6, 10, n % 4),
        "85% under a dark cover": lambda image, n: covered(image, 0.85, 10, n % 4),
        "85% under a pale cover": lambda image, n: covered(image, 0.85, 170, n % 4),
    }
    paths = _pictures(data / "hripcb" / "PCB_USED")
    for name in ("transistor", "line-webcam", "power-supply"):
        paths += _pictures(data / name)[:32:4]
    images = [read_image(path) for path in paths]

    def at_station(image: Image, spoiled: Image) -> None:
        usual = Usual.of([_alone(image)()])
        assert usual
        usual.check(_alone(spoiled)())

    result = {}
    for name, spoiling in spoilings.items():
        spoiled = [spoiling(image, number) for number, image in enumerate(images)]
        result[name] = _refusals(map(_alone, spoiled))
        pairs = zip(images, spoiled, strict=True)
        result[name]["at a station"] = _refusals(partial(at_station, *pair) for pair in pairs)
    large = (rescale(read_image(path), 1 / 6) for path in _pictures(data / "full-size"))
    result["full-size, shrunk to a sixth"] = _refusals(map(_alone, large))
    belts = (read_image(path)[:, :320] for path in _pictures(data / "power-supply" / "train"))
    result["the left quarter of power-supply"] = _refusals(map(_alone, belts))
    return result


def _sound_alone(data: Path) -> dict[str, Any]:
    result = {}
    for name in _SETS:
        accepted: list[Appearance] = []
        images = map(read_image, _pictures(data / name))
        result[name] = _refusals(partial(_keep, accepted, image) for image in images)
        learner = AppearanceLearner()
        result[name]["at a station"] = _refusals(partial(_held, learner, one) for one in accepted)
        result[name]["at a station"]["learnt"] = learner.usual is not None
    halved = (_alone(read_image(path), 0.5) for path in _pictures(data / "full-size"))
    result["full-size at scale 0.5"] = _refusals(halved)
    for mask in ("black", "white", "line scan", None):
        drawn = (_synthetic(number, mask).image for number in range(200))
        result[f"synthetic, {mask or 'any mask'}"] = _refusals(map(_alone, drawn))
    small = (render(Design.random(n, (320, 256)), Look.random(n), n, 2)[0] for n in range(200))
    result["synthetic, 320x256"] = _refusals(map(_alone, small))
    return result


def _sound_compared(data: Path) -> dict[str, Any]:
    """Against good boards. With no outline of the board, the whole frame is measured."""

    def against(norms: Norms, image: Image) -> Callable[[], None]:
        def check() -> None:
            check_frame(image, 1)
            norms.check(measure(image))

        return check

    def norms_of(images: Iterable[Image]) -> Norms:
        return Norms.of([measure(image) for image in images])

    def hripcb() -> Iterator[Callable[[], None]]:
        for number, path in enumerate(_pictures(data / "hripcb" / "PCB_USED")):
            norms = norms_of([golden := read_image(path)])
            for seed in range(number * 25, number * 25 + 25):
                yield against(norms, disturb(golden, Boxes.of(), seed)[0])

    def deeppcb() -> Iterator[Callable[[], None]]:
        for path in sorted((data / "deeppcb").rglob("*_test.png")):
            template = read_image(path.with_name(path.name.replace("_test", "_temp")))
            yield against(norms_of([template]), read_image(path))

    def taught(good: Path, others: Path, count: int) -> Iterator[Callable[[], None]]:
        norms = norms_of(map(read_image, _pictures(good)[:count]))
        return (against(norms, read_image(path)) for path in _pictures(others))

    drawn = (_synthetic(number, None) for number in range(400))
    parts, webcam = data / "transistor", data / "line-webcam"
    sets = {
        "hripcb, disturbed, from 1": hripcb(),
        "deeppcb, from its template": deeppcb(),
        "transistor, from 1": taught(parts / "train", parts, 1),
        "transistor, from 16": taught(parts / "train", parts, 16),
        "line-webcam, from 1": taught(webcam / "reference", webcam, 1),
        "line-webcam, from 18": taught(webcam / "reference", webcam, 18),
        "synthetic, from 1": (against(norms_of([b.good(0)]), b.image) for b in drawn),
    }
    return {name: _refusals(checks) for name, checks in sets.items()}


def _synthetic(number: int, mask: str | None, defects: int = 2) -> Board:
    seed = _FIRST_SYNTHETIC + number
    design, look = Design.random(seed, (640, 480)), Look.random(seed, mask)
    image, boxes = render(design, look, seed, defects)
    return Board(image, boxes, lambda take: render(design, look, seed + 1 + take)[0])


def _synthetic_boards(count: int, seed: int) -> Iterator[Board]:
    """One defect each, which is the hard case: a single miss lets the board through."""
    for number in range(seed * count, (seed + 1) * count):
        if (board := _synthetic(number, _MASKS[number % len(_MASKS)], defects=1)).defects:
            yield board


def _hripcb_boards(data: Path, count: int, seed: int) -> Iterator[Board]:
    """Training photos, disturbed so that they differ from their clean board as a new photo does."""
    split = data / "splits" / "random-train.txt"
    samples = read_dataset(data / "hripcb", split=split, with_golden=True).samples
    for number, sample in enumerate(random.Random(seed).sample(samples, count)):
        assert sample.golden
        image, boxes = disturb(read_image(sample.image), sample.boxes, number)
        yield Board(image, boxes, partial(_another_photo, read_image(sample.golden)))


def _another_photo(clean: Image, take: int) -> Image:
    return disturb(clean, Boxes.of(), 1000 + take)[0] if take else clean


@cache
def _inspector() -> Inspector:
    return Inspector(ModelFolder.open(STARTER), threads=1)


def _spoiled(boards: Iterable[Board], arms: list[str]) -> dict[str, Any]:
    """For each arm, kind and strength, how many pictures got each verdict.

    A board that passes unspoiled is the detector's miss and not a spoiling's, so it is counted
    under `unspoiled` and left out. `named` counts the errors that give the true cause.
    """
    counts: dict[str, dict[str, Counter[str]]] = {arm: defaultdict(Counter) for arm in arms}
    for number, board in enumerate(boards):
        recipes = {}
        for arm in arms:
            try:
                recipe = ARMS[arm](board)
            except DataError:
                counts[arm]["unspoiled"]["no recipe"] += 1
                continue
            verdict = _inspector().inspect(board.image, recipe).verdict
            counts[arm]["unspoiled"][verdict] += 1
            if verdict != "pass":
                recipes[arm] = recipe
        for kind, strength, image in _spoilings(board, number):
            for arm, recipe in recipes.items():
                inspection = _inspector().inspect(image, recipe)
                tally = counts[arm][f"{kind} {strength:g}"]
                tally[inspection.verdict] += 1
                tally["named"] += _CAUSES[kind] in inspection.reason
    return {
        arm: {"all": sum((v for k, v in rows.items() if k != "unspoiled"), Counter()), **rows}
        for arm, rows in counts.items()
    }


def _spoilings(board: Board, number: int) -> Iterator[tuple[str, float, Image]]:
    """Glare falls on a defect. A binarised scan has no colour, so its mosaic is itself."""
    x, y = board.defects.centres_xy[0].tolist()
    binarised = len(np.unique(board.image[::8, ::8])) <= 2
    for kind, spoiling in SPOILINGS.items():
        if kind == "mosaic" and binarised:
            continue
        for step, strength in enumerate(spoiling.strengths):
            yield kind, strength, spoil(board.image, kind, strength, number * 10 + step, (x, y))


def _cost() -> dict[str, Any]:
    result = {}
    for name, repeats in (("1.5 megapixels", (2, 2)), ("100 megapixels", (17, 16))):
        design = Design.random(_FIRST_SYNTHETIC, (704, 528))
        image = np.tile(render(design, Look.random(0, "green"), 0)[0], (*repeats, 1))
        # Hundreds of like boards with nothing around them would be refused as an even texture.
        image[: len(image) // 4, : image.shape[1] // 4] = 0
        seconds = []
        for _ in range(30):
            began = time.thread_time()
            check_mosaic(image)
            check_alone(image, 1)
            seconds.append(time.thread_time() - began)
        tracemalloc.start()
        check_alone(image, 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        result[name] = {"ms": round(1000 * np.median(seconds), 1), "peak_mb": round(peak / 1e6, 1)}
    return result


if __name__ == "__main__":
    typer.run(main)
