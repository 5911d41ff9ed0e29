"""Usage: python -m benchmarks.reference power-supply|conveyor|webcam|transistor|hripcb"""

import csv
import json
import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer

from benchmarks.reference.trials import Trial, means_of
from benchmarks.support.commands import public_data
from benchmarks.support.conveyor import Conveyor
from boards.boxes import Boxes
from boards.disturbance import disturb
from boards.images import read_image, size_of
from boards.synthetic.unnamed import KINDS, paint_fault
from models.golden import Golden
from models.golden.geometry import polygon_mask
from models.inspector import Recipe
from models.reference import DEFAULT_FALSE_REJECTS

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

# Faults are painted inside these model-labelled corners, whatever outline teaching finds.
_WEBCAM_BOARD = np.array([(190, 45), (560, 45), (560, 440), (245, 440), (245, 335), (190, 335)])
"""Where the board lies in every frame."""
_PART_REACH = 35


@app.command()
def power_supply(boards: int = 16, draws: int = 5, untaught_poses: bool = False) -> None:
    """Really missing parts. `--untaught-poses` teaches from train/good and tests on test/good."""
    folder = public_data() / "power-supply"
    train, test = (_pictures(folder / name / "good") for name in ("train", "test"))
    with (folder / "fault_centres.csv").open() as file:
        centres = list(csv.DictReader(file))

    def trial(draw: int) -> Trial:
        taught, rest = _drawn(train if untaught_poses else train + test, boards, draw)
        trial = Trial(taught)
        for path in test if untaught_poses else rest:
            trial.add_good(path)
        for row in centres:
            path = folder / row["image"]
            fault = Boxes.of([float(row[axis]) for axis in "xyxy"], [path.parent.name])
            trial.add_faulty(path, fault, _PART_REACH)
        return trial

    _print(means_of(map(trial, range(draws))))


@app.command()
def conveyor(boards: int = 16, draws: int = 5, in_a_row: bool = False) -> None:
    """Real frames, each as it is and with a painted fault. `--in-a-row` teaches from neighbours."""
    belt = Conveyor()
    frames = belt.frames

    def trial(draw: int) -> Trial:
        taught, rest = _drawn(frames, boards, draw)
        if in_a_row:
            taught = frames[draw * (len(frames) - boards) // max(draws - 1, 1) :][:boards]
            rest = [path for path in frames if path not in taught]
        trial = Trial(taught)
        for number, path in enumerate(rest, 1000 * draw):
            trial.add_good(frame := read_image(path))
            board = belt.board_in(frame)
            trial.add_painted(frame, board, KINDS[number % len(KINDS)], number)
        return trial

    _print(means_of(map(trial, range(draws))))


@app.command()
def webcam(draws: int = 5) -> None:
    """Real frames of an assembled board, each as it is and with `draws` faults of each kind."""
    trial = Trial(_pictures(public_data() / "line-webcam/reference"))
    for number, path in enumerate(_pictures(public_data() / "line-webcam/line")):
        trial.add_good(frame := read_image(path))
        board = polygon_mask(_WEBCAM_BOARD, size_of(frame))
        for seed, kind in enumerate(KINDS * draws, 1000 * number):
            trial.add_painted(frame, board, kind, seed)
    _print(means_of([trial]))


@app.command()
def transistor(
    parts: Annotated[list[int], typer.Option()] = [16, 64],  # noqa: B006
    draws: int = 5,
    false_rejects: float = DEFAULT_FALSE_REJECTS,
    all_good: Annotated[bool, typer.Option(help="Draw from all 273, and test the rest.")] = False,
) -> None:
    """Real faults, whose places are the boxes around MVTec's masks."""
    folder = public_data() / "transistor"
    train, test = (_pictures(folder / name / "good") for name in ("train", "test"))

    def trial(count: int, draw: int) -> Trial:
        taught, rest = _drawn(train + test if all_good else train, count, draw)
        trial = Trial(taught, false_rejects)
        for path in rest if all_good else test:
            trial.add_good(path)
        for mask in sorted(folder.glob("ground_truth/*/*")):
            x, y, width, height = cv2.boundingRect(read_image(mask)[..., 0].copy())
            path = folder / "test" / mask.parent.name / mask.name.replace("_mask.png", ".jpg")
            trial.add_faulty(path, Boxes.of([x, y, x + width, y + height], [mask.parent.name]))
        return trial

    for count in parts:
        _print({"parts": count, **means_of(map(partial(trial, count), range(draws)))})


@app.command()
def hripcb(copies: int = 12, draws: int = 5, good: int = 6, golden: bool = False) -> None:
    """Painted faults on each clean board. `--golden` compares with one golden board instead."""

    def trial(clean: Path, number: int) -> Trial:
        board, seeds = read_image(clean), iter(range(1000 * number, 1000 * number + 1000))
        count = 1 if golden else copies
        trial = Trial.of_images(disturb(board, Boxes.of(), next(seeds))[0] for _ in range(count))
        if golden:
            trial.recipe = Recipe(golden=Golden(board))
        for _ in range(good):
            trial.add_good(disturb(board, Boxes.of(), next(seeds))[0])
        for kind, seed in zip(KINDS, seeds, strict=False):
            trial.add_faulty(*disturb(*paint_fault(board, kind, seed), seed))
        return trial

    designs = _pictures(public_data() / "hripcb/PCB_USED") * draws
    figures = means_of(trial(path, number) for number, path in enumerate(designs))
    _print({key: value for key, value in figures.items() if not key.endswith("_by_draw")})


def _pictures(folder: Path) -> list[Path]:
    return sorted(folder.iterdir())


def _drawn(pictures: Sequence[Path], count: int, draw: int) -> tuple[list[Path], list[Path]]:
    """So many at random, and the rest."""
    taught = random.Random(draw).sample(pictures, count)
    return taught, [path for path in pictures if path not in taught]


def _print(figures: dict[str, Any]) -> None:
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    app()
