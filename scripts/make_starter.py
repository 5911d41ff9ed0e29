"""Train the starter model from nothing but synthetic boards.

.venv/bin/python scripts/make_starter.py --out models/starter
"""

import tempfile
from pathlib import Path

import typer

from boards.samples import STARTER_CLASSES
from boards.synthetic.collection import write_varied_board
from fedaoi.model_making import fit_thresholds, make_model
from models.networks.starting_point import random_start
from models.training.run import TrainingSettings
from models.training.trainer import use_threads


def main(out: Path = Path("runs/starter"), boards: int = 1200, steps: int = 24_000) -> None:
    use_threads(1)
    with tempfile.TemporaryDirectory(prefix="fedaoi-starter-") as scratch:
        # With a golden board the task is easy, so most boards go without.
        samples = [
            write_varied_board(Path(scratch), seed, with_golden=seed % 5 < 2)
            for seed in range(boards)
        ]
        start = random_start(None, STARTER_CLASSES, seed=0)
        folder = make_model(
            start, samples, TrainingSettings(scale=1, steps=steps, rehearse=False), out, int8=True
        )
        # Training boards are crowded with defects. A line's are not, so false calls weigh more.
        sparse = [
            write_varied_board(Path(scratch), seed, with_golden=seed % 5 < 2, defects=1)
            for seed in range(boards, boards + 250)
        ]
        fit_thresholds(folder, sparse)


if __name__ == "__main__":
    typer.run(main)
