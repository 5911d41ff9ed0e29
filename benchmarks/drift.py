"""How long before false rejects double the drift alarm comes, at a running station.

.venv/bin/python -m benchmarks.drift

A product is taught from 16 good boards, and the others are uploaded: as they are, with the light
falling by 1% a board, and with the focus falling by 1% a board. Focus is the RMS gradient
(Tenengrad), lowered by a Gaussian blur. The pictures are shuffled, so that the undisturbed run has
no drift of its own. With the default `--seed`, a further run keeps the order in which `conveyor`
was recorded.

False rejects have doubled once the last 20 boards have twice as many as the same 20 had
undisturbed, and at least twice as many as were asked for. The control limits were chosen on the
pictures that are skipped here.
"""

import json
import random
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer
from scipy.optimize import brentq

from benchmarks.station_rig import station, teach_at
from benchmarks.support.commands import public_data
from boards.images import Image, encode_image, read_image
from models.reference import DEFAULT_FALSE_REJECTS

SKIPPED = {"conveyor/line": 92, "transistor/train/good": 90}
TAUGHT, WINDOW, FALL = 16, 20, 0.99
SETTINGS = {"inspection": {"threads": 1}, "learning": {"enabled": False}}
_MOST_BLUR = 12

Disturbance = Callable[[Image, float], Image]


def dimmed(image: Image, share: float) -> Image:
    return np.asarray(cv2.convertScaleAbs(image, alpha=share), np.uint8)


def blurred(image: Image, share: float) -> Image:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)

    def gradient(sigma: float) -> float:
        soft = cv2.GaussianBlur(grey, (0, 0), sigma)
        return float(np.hypot(*(cv2.Sobel(soft, -1, dx, 1 - dx).std() for dx in (0, 1))))

    wanted = share * gradient(0.01)
    sigma = brentq(lambda sigma: gradient(sigma) - wanted, 0.01, _MOST_BLUR, xtol=0.01)
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.uint8)


@dataclass(frozen=True)
class Run:
    """For each board, whether it was rejected and what the drift alarm then said."""

    rejected: list[bool]
    alarms: list[str]

    def summary(self, undisturbed: Sequence[bool]) -> dict[str, Any]:
        """Boards are counted from 1."""
        alarm = next((number for number, text in enumerate(self.alarms, 1) if text), None)
        doubled = doubled_at(self.rejected, undisturbed)
        return {
            "boards": len(self.rejected),
            "rejected": sum(self.rejected),
            "alarm_at": alarm,
            "doubled_at": doubled,
            "warning": doubled - alarm if alarm and doubled else None,
            "alarm": self.alarms[alarm - 1] if alarm else None,
        }


def doubled_at(rejected: Sequence[bool], undisturbed: Sequence[bool]) -> int | None:
    for count in range(1, len(rejected) + 1):
        window = slice(max(0, count - WINDOW), count)
        usual = max(sum(undisturbed[window]), DEFAULT_FALSE_REJECTS * WINDOW)
        if sum(rejected[window]) >= 2 * usual:
            return count
    return None


def taught(state_dir: Path, pictures: Sequence[Path]) -> Path:
    with station(state_dir, **SETTINGS) as (_, http):
        teach_at(http, "default", [path.read_bytes() for path in pictures])
    return state_dir


def run(state_dir: Path, pictures: Sequence[Path], disturb: Disturbance | None = None) -> Run:
    """On a station that has just started, so that its charts begin at their centre lines."""
    outcome = Run([], [])
    with station(state_dir, **SETTINGS) as (agent, http):
        for number, path in enumerate(pictures, 1):
            image = disturb(read_image(path), FALL**number) if disturb else read_image(path)
            board = http.post("/api/inspect", content=encode_image(image, ".png")).json()
            agent.station.checks.run()  # or the alarm could be seen a board late
            alarms = {
                one["name"]: one["message"] for one in http.get("/api/status").json()["alarms"]
            }
            outcome.rejected.append(board["verdict"] != "pass")
            outcome.alarms.append(alarms.get("drift", ""))
            if disturb and sum(outcome.rejected[-WINDOW:]) > 0.75 * WINDOW:
                break
    return outcome


def report(data: str, name: str, outcome: Run, undisturbed: Sequence[bool]) -> None:
    print(json.dumps({"data": data, "run": name} | outcome.summary(undisturbed)), flush=True)


def main(seed: int = 0) -> None:
    for data, skipped in SKIPPED.items():
        recorded = sorted((public_data() / data).glob("*.jpg"))[skipped:]
        shuffled = random.Random(seed).sample(recorded, len(recorded))
        with tempfile.TemporaryDirectory(prefix="fedaoi-") as scratch:
            state_dir, line = (
                taught(Path(scratch, "shuffled"), shuffled[:TAUGHT]),
                shuffled[TAUGHT:],
            )
            usual = run(state_dir, line)
            report(data, "undisturbed", usual, usual.rejected)
            for name, disturb in (("light", dimmed), ("focus", blurred)):
                report(data, name, run(state_dir, line, disturb), usual.rejected)
            if data.startswith("conveyor") and not seed:
                state_dir = taught(Path(scratch, "recorded"), recorded[:TAUGHT])
                report(data, "as recorded", run(state_dir, recorded[TAUGHT:]), ())


if __name__ == "__main__":
    typer.run(main)
