"""Whether a fault that is named at one of three stations is soon called by name at the others.

python -m benchmarks.new_fault [--fault KIND] [--seed N] [--keep DIR]

The boards are drawn and the fault is painted. The services are real, their gates have the default
settings, and a script labels. The name travels in one round of sums, and nothing is trained.
"""

import argparse
import json
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from boards.synthetic.unnamed import KINDS
from fedaoi.demo.run import FAULT, MEASURED_SITES, DemoPlan, measure_story
from fedaoi.demo.supply import synthetic_supply
from models.folder import STARTER
from models.reference import fetch_backbone
from service.lifecycle import stop_on_signals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", choices=KINDS, default=FAULT)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a new folder for the services' logs and state")
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s  %(message)s", datefmt="%X")
    fetch_backbone()
    with TemporaryDirectory(prefix="fedaoi-") as scratch:
        folder = (given.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=not given.keep)
        supply = synthetic_supply(folder / "boards", MEASURED_SITES, given.seed, False, given.fault)
        plan = DemoPlan(folder, STARTER, supply, given.fault)
        print(json.dumps(measure_story(plan, stop_on_signals())))


if __name__ == "__main__":
    main()
