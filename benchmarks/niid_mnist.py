"""NIID-Bench's MNIST table (Li et al., arXiv 2102.02079) on this project's loop and round engine.

Ten sites, batches of 64, SGD at 0.01 with momentum 0.9, and the best round's test accuracy. The
published figures are from Flower's `niid_bench` baseline, at 50 rounds of 10 epochs.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from boards.partition import Scheme, deal
from federation.engine import Aggregation, GlobalModel
from federation.local import LocalRound
from federation.screening import NO_LIMITS
from federation.strategies import Strategy, make_strategy
from federation.tensors import Tensors
from federation.update import UpdateRefused
from fileio.atomic import write_atomically
from models.errors import ModelError
from models.training.loop import run_steps

SITES, BATCH = 10, 64
PARTITIONS = {
    "iid": Scheme(kind="iid", sites=SITES),
    "dirichlet": Scheme(kind="dirichlet_by_class", sites=SITES, alpha=0.5),
    **{f"labels-{n}": Scheme(kind="classes", sites=SITES, classes_per_site=n) for n in (1, 2, 3)},
}
STRATEGIES = {
    "fedavg": make_strategy("fedavg", optimizer="sgd"),
    "scaffold": make_strategy("scaffold", optimizer="sgd"),
    "fedprox": make_strategy("fedprox", optimizer="sgd", mu=0.01),
    "fednova": make_strategy("fednova", optimizer="sgd"),
}
PUBLISHED = {
    "iid": (99.09, 99.06, 99.16, 99.05),
    "dirichlet": (98.89, 99.07, 99.02, 98.03),
    "labels-1": (19.33, 9.93, 51.79, 52.58),
    "labels-2": (96.86, 96.92, 96.85, 96.65),
    "labels-3": (97.86, 97.91, 97.85, 97.62),
}
"""In the order of `STRATEGIES`."""


@dataclass(frozen=True)
class Digits:
    images: Tensor
    labels: Tensor

    @classmethod
    def of(cls, images: np.ndarray, labels: np.ndarray) -> "Digits":
        pixels = torch.from_numpy(images).reshape(-1, 1, 28, 28) / 255
        return cls(pixels, torch.from_numpy(labels).long())

    def batches(self, rows: Tensor) -> Iterator["Digits"]:
        while True:
            for chosen in rows[torch.randperm(len(rows))].split(BATCH):
                yield Digits(self.images[chosen], self.labels[chosen])


def small_cnn() -> nn.Module:
    features = [nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2)]
    features += [nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()]
    classifier = [
        nn.Linear(256, 120),
        nn.ReLU(),
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Linear(84, 10),
    ]
    # Pooling is several times faster in this layout.
    return nn.Sequential(*features, *classifier).to(memory_format=torch.channels_last)


def _weights(network: nn.Module) -> Tensors:
    return {name: value.numpy().copy() for name, value in network.state_dict().items()}


def _load(network: nn.Module, weights: Tensors) -> None:
    network.load_state_dict({name: torch.from_numpy(value) for name, value in weights.items()})


def _loss(network: nn.Module, batch: Digits) -> Tensor:
    return nn.functional.cross_entropy(network(batch.images), batch.labels)


@torch.no_grad()
def _accuracy(network: nn.Module, test: Digits) -> float:
    calls = torch.cat([network(images).argmax(dim=1) for images in test.images.split(500)])
    return round(100 * float((calls == test.labels).float().mean()), 2)


def federate(
    train: Digits, test: Digits, scheme: Scheme, strategy: Strategy, options: argparse.Namespace
) -> Iterator[float]:
    """The test accuracy after each round, without end."""
    epochs, rate, seed = options.epochs, options.rate, options.seed
    torch.manual_seed(seed)
    sites = deal([str(label) for label in train.labels.tolist()], scheme, seed).sites
    steps = [epochs * math.ceil(len(rows) / BATCH) for rows in sites]
    network, plan = small_cnn(), strategy.plan(max(steps), rate)
    global_model = GlobalModel(_weights(network))
    while True:
        aggregation = Aggregation(strategy, global_model, plan, NO_LIMITS)
        for site, rows in enumerate(sites):
            _load(network, global_model.weights)
            local = LocalRound(plan, global_model.weights, global_model.correction(str(site)))
            optimizer = torch.optim.SGD(network.parameters(), momentum=plan.momentum)
            batches, rates = train.batches(torch.tensor(rows)), repeat(rate, steps[site])
            run_steps(network, _loss, batches, optimizer, rates, local.hook)
            aggregation.add(local.update(str(site), _weights(network), len(rows), steps[site]))
        global_model = aggregation.finish().global_model
        _load(network, global_model.weights)
        yield _accuracy(network, test)


def cell(train: Digits, test: Digits, row: str, column: str, options: argparse.Namespace) -> str:
    """One cell of the table. A finished one is read back from the output folder."""
    settings = f"{options.rounds}x{options.epochs}-{len(train.labels)}-images-seed-{options.seed}"
    path = options.out / f"{row}-{column}-{settings}-rate-{options.rate}.json"
    if not path.exists():
        curve: list[float] = []
        rounds = federate(train, test, PARTITIONS[row], STRATEGIES[column], options)
        try:
            for number in range(1, options.rounds + 1):
                curve.append(next(rounds))
                print(f"{row}, {column}, round {number}: {curve[-1]:.2f}", file=sys.stderr)
        except (ModelError, UpdateRefused) as error:
            print(f"{row}, {column}: {error}", file=sys.stderr)
        write_atomically(path, json.dumps({"accuracy": curve}).encode())
    curve = json.loads(path.read_text())["accuracy"]
    published = PUBLISHED[row][list(STRATEGIES).index(column)]
    best = max(curve, default=0.0)
    notes = " *" if best < published - 2 else ""
    notes += f", diverged in round {len(curve) + 1}" if len(curve) < options.rounds else ""
    return f"{best:.2f} ({published:.2f}){notes}"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="mnist.npz: x_train, y_train, x_test and y_test")
    parser.add_argument("--out", type=Path, required=True, help="name it again to resume")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--rate", type=float, default=0.01)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--partitions", nargs="+", choices=PARTITIONS, default=list(PARTITIONS))
    parser.add_argument("--strategies", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    options = parser.parse_args(arguments)
    if min(options.rounds, options.epochs) < 1:
        parser.error("--rounds and --epochs are at least 1")
    if not 0 < options.rate <= 1:
        parser.error("--rate is above 0 and at most 1")
    try:
        with np.load(options.data) as data:
            train, test = (Digits.of(data[f"x_{x}"], data[f"y_{x}"]) for x in ("train", "test"))
    except (OSError, KeyError, ValueError) as error:
        parser.error(f"{options.data}: {error}")
    torch.set_num_threads(1)
    table = [["Partition", *options.strategies], ["---"] * (len(options.strategies) + 1)]
    for row in options.partitions:
        table.append([row, *(cell(train, test, row, x, options) for x in options.strategies)])
    print("\n".join(f"| {' | '.join(line)} |" for line in table))
    print("\nPublished figures are in brackets. * marks a cell more than 2 points below its own.")


if __name__ == "__main__":
    main()
