"""Whether a fault that is named at one of three stations is soon called by name at the others.

python -m benchmarks.new_fault [--fault KIND] [--seed N]

The boards are drawn and the fault is painted. The services are real, and a script labels.
"""

import argparse
import json
import logging
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from boards.synthetic.unnamed import KINDS
from fedaoi.demo.new_fault import Story, tell
from models.reference import fetch_backbone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fault", choices=KINDS, default=Story.fault)
    parser.add_argument("--seed", type=int, default=Story.seed)
    parser.add_argument("--steps", type=int, default=Story.steps)
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s  %(message)s", datefmt="%X")
    with TemporaryDirectory(prefix="fedaoi-") as folder:
        story = Story(Path(folder), fetch_backbone().parent, **vars(given))
        print(json.dumps(tell(story, threading.Event())))


if __name__ == "__main__":
    main()
