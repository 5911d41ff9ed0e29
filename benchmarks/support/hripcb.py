"""HRIPCB's usual split, dealt out to sites."""

import argparse
import random
import sys
from collections.abc import Sequence
from pathlib import Path

from boards.dataset import read_dataset
from boards.errors import DataError
from boards.samples import Sample
from models.evaluation.metrics import summarise
from models.evaluation.samples import inspect_samples, outcome_of
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector


def add_options(parser: argparse.ArgumentParser, boards: int, test_boards: int) -> None:
    parser.add_argument("data", type=Path, help="the folder that holds hripcb/ and splits/")
    parser.add_argument("--model", type=Path, default=STARTER)
    parser.add_argument("--boards", type=int, default=boards, help="labelled boards at each site")
    parser.add_argument("--test-boards", type=int, default=test_boards)
    parser.add_argument("--seed", type=int, default=0)


def deal(options: argparse.Namespace, sites: int) -> tuple[list[list[Sample]], list[Sample]]:
    """Each site's boards, and the test boards that no site has."""

    def shuffled(split: str) -> list[Sample]:
        try:
            stems = options.data / "splits" / f"random-{split}.txt"
            samples = read_dataset(options.data / "hripcb", split=stems).samples
        except DataError as error:
            sys.exit(str(error))
        return random.Random(options.seed).sample(samples, len(samples))

    train = shuffled("train")[: sites * options.boards]
    return [train[site::sites] for site in range(sites)], shuffled("test")[: options.test_boards]


def map50(folder: ModelFolder, samples: Sequence[Sample]) -> float:
    pairs = inspect_samples(Inspector(folder, threads=1), samples)
    return round(float(summarise([outcome_of(*pair) for pair in pairs], {})["map50"]), 4)
