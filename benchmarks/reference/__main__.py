"""Usage: python -m benchmarks.reference transistor|hripcb|webcam|cost"""

import json
import random
import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import typer

from benchmarks.reference import cost as costs
from benchmarks.reference.trials import Line, PaintedTally, saved, share
from benchmarks.rig.commands import public_data
from boards.boxes import Boxes
from boards.disturbance import disturb
from boards.images import decode_image, encode_image, read_image, size_of
from boards.synthetic.unnamed import KINDS, paint_fault
from models.golden import Golden
from models.inspector import Recipe
from models.reference.registration import polygon_mask
from service.job import Job

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
_WEBCAM_BOARD = np.array([(190, 45), (560, 45), (560, 440), (245, 440), (245, 335), (190, 335)])
"""Where the board lies in every frame. Faults are painted here, whatever outline was found."""


@app.command()
def transistor(
    parts: Annotated[list[int], typer.Option()] = [1, 4, 16, 64],  # noqa: B006
    draws: int = 3,
) -> None:
    """Real faults. An `error` stops a part, and ranks above every score."""
    good = sorted((public_data() / "transistor/train/good").iterdir())
    test = sorted((public_data() / "transistor/test").glob("*/*"))
    defective = np.array([path.parent.name != "good" for path in test])
    for count in parts:
        rows = []
        for draw in range(draws):
            line = Line(random.Random(draw).sample(good, count))
            results = [line.inspect(path) for path in test]
            scores = np.array([2 if r.anomaly_score is None else r.anomaly_score for r in results])
            stopped = np.array([result.verdict != "pass" for result in results])
            pairs = np.sign(scores[defective, None] - scores[~defective])
            rows.append(
                {
                    "auroc": round(float(pairs.mean() + 1) / 2, 4),
                    "stopped": share(stopped[defective]),
                    "rejected": share(stopped[~defective]),
                    "errors": sum(result.verdict == "error" for result in results),
                }
            )
        means = {key: round(statistics.mean(row[key] for row in rows), 4) for key in rows[0]}
        _print({"parts": count, **means, "draws": rows})


@app.command()
def hripcb(copies: int = 12, good: int = 15, each_kind: int = 4, golden: bool = False) -> None:
    """Painted faults on each clean board. `--golden` compares with one golden board instead."""
    tally = PaintedTally()
    for design, path in enumerate(sorted((public_data() / "hripcb/PCB_USED").iterdir())):
        clean, seeds = read_image(path), iter(range(1000 * design, 1000 * design + 1000))
        line = Line.of_images(disturb(clean, Boxes.of(), next(seeds))[0] for _ in range(copies))
        if golden:
            line.recipe = Recipe(golden=Golden(clean))
        for _ in range(good):
            tally.add(line.inspect(disturb(clean, Boxes.of(), next(seeds))[0]))
        for kind, seed in zip(KINDS * each_kind, seeds, strict=False):
            photo, fault = disturb(*paint_fault(clean, kind, seed), seed)
            tally.add(line.inspect(photo), fault)
    _print(tally.summary())


@app.command()
def webcam() -> None:
    """Real frames of an assembled board, each as it is and with one fault of each kind."""
    line, tally = Line(sorted((public_data() / "line-webcam/reference").iterdir())), PaintedTally()
    for number, path in enumerate(sorted((public_data() / "line-webcam/line").iterdir())):
        tally.add(line.inspect(path))
        frame = read_image(path)
        board = polygon_mask(_WEBCAM_BOARD, size_of(frame))
        for seed, kind in enumerate(KINDS, 10 * number):
            painted, fault = paint_fault(frame, kind, seed, board)
            tally.add(line.inspect(decode_image(encode_image(painted, quality=95), kind)), fault)
    _print(tally.summary())


@app.command()
def cost(boards: Annotated[list[int], typer.Option()] = [4, 16, 64]) -> None:  # noqa: B006
    """Time and memory on 5-megapixel pictures, each step in a fresh process."""
    clean = read_image(public_data() / "hripcb/PCB_USED/05.JPG")
    large = np.asarray(cv2.resize(clean, (2432, 2060), interpolation=cv2.INTER_CUBIC), np.uint8)
    photos = (disturb(large, Boxes.of(), seed)[0] for seed in range(max(boards) + 7))
    with tempfile.TemporaryDirectory() as folder:
        paths, file = saved(photos, Path(folder), ".jpg"), Path(folder) / "reference"
        for count in boards:
            teaching = Job(partial(costs.teaching, paths[:count], file), threads=2).result()
            verdicts = Job(partial(costs.verdicts, paths[-7:], file), threads=2).result()
            _print({"boards": count, **teaching, **verdicts})


def _print(figures: dict[str, Any]) -> None:
    print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    app()
