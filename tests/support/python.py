"""Python programs, run as a user would run them: in a new interpreter."""

import os
import re
import subprocess
import sys
from pathlib import Path

from boards.images import encode_image
from tests.support.boards import board

ROOT = Path(__file__).parents[2]


def run_python(*arguments, folder=None):
    """Run this checkout's code in `folder`, and return what it printed."""
    command = [sys.executable, "-P", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


def manuals_program():
    """The examples of docs/python.md, each of which goes on from the one before."""
    page = (ROOT / "docs/python.md").read_text()
    return "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))


def write_example_pictures(folder):
    """Write the pictures that the manual's program opens. Returns the faults of `board.jpg`."""
    image, truth = board(0, 3, (320, 256))
    (folder / "board.jpg").write_bytes(encode_image(image))
    (folder / "good").mkdir()
    for seed, name in enumerate(("golden", "good/1", "good/2", "good/3"), 1):
        (folder / f"{name}.jpg").write_bytes(encode_image(board(seed, 0, (320, 256))[0]))
    return truth
