"""Run a station and an aggregator under load, and say whether what they hold levels off.

python -m benchmarks.soak [--minutes 30]
"""

import argparse
import math
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import httpx

from benchmarks.soak.levelling import RULE, Levels
from benchmarks.soak.usage import DISK, FILES, MEMORY, THREADS, folder_bytes, process_usage
from benchmarks.support.scratch import scratch_folder
from rig.line import Line, running_line
from rig.plant import ROUNDS, Plant, running_plant

BOARDS_A_MINUTE = 10_000 / 30
ROUNDS_A_MINUTE = 10 / 30
TEMPORARY = "temporary folders"
ALLOWANCES = {MEMORY: 10, THREADS: 2, FILES: 4, DISK: 3, TEMPORARY: 2}
_SAMPLE_SECONDS = 2
_DAY = 86_400

Samples = dict[tuple[str, str], list[float]]


def _settings(minutes: float) -> dict[str, Any]:
    """Things are kept for minutes, not months, so that every bound is reached during warm-up."""
    days = min(120, 4 * minutes) / _DAY
    storage = {
        "keep_passed_images_days": days / 2,
        "keep_failed_images_days": days / 2,
        "keep_records_days": days,
        "min_free_mb": 10,
    }
    rounds = ROUNDS | {"every_minutes": 0.25}
    return {"station": {"storage": storage}, "fleet": {"rounds": rounds, "keep_releases": 2}}


def _usage(plant: Plant, line: Line) -> dict[str, dict[str, float]]:
    station = folder_bytes(plant.state / "station") + folder_bytes(plant.inbox)
    # Labels are kept for good, and so are files that could not be read.
    station -= folder_bytes(plant.state / "station/labels") + line.bytes_kept_for_good()
    fleet = folder_bytes(plant.state / "aggregator")
    return {
        "agent": process_usage(plant.agent.process.pid) | {DISK: station / 1e6},
        "aggregator": process_usage(plant.aggregator.process.pid) | {DISK: fleet / 1e6},
        "broker": process_usage(plant.broker.pid),
        "both services": {TEMPORARY: len(list(plant.temporary.iterdir()))},
    }


def _counts(plant: Plant) -> tuple[int, int]:
    """Boards inspected, and rounds that made a release."""
    (release,) = plant.aggregator.get("/api/status", rounds=1)["releases"]
    return plant.agent.get("/api/status")["boards_inspected"], release["sequence"] - 1


def _soak(plant: Plant, line: Line, minutes: float) -> Samples:
    samples: Samples = defaultdict(list)
    started, printed = time.monotonic(), 0
    with line.flowing(files=5, uploads=1.5, labels=0.1):
        while (elapsed := (time.monotonic() - started) / 60) < minutes:
            time.sleep(_SAMPLE_SECONDS)
            boards, rounds = _counts(plant)
            usage = _usage(plant, line)
            for service, values in usage.items():
                for quantity, value in values.items():
                    samples[service, quantity].append(value)
            if elapsed >= printed:
                printed += 1
                held = (f"{s} {'/'.join(f'{v:.0f}' for v in u.values())}" for s, u in usage.items())
                text = f"{elapsed:3.0f} min: {boards} boards, {rounds} rounds; {', '.join(held)}"
                print(text, flush=True)
    return samples


def _report(samples: Samples) -> list[str]:
    print(f"\n{RULE}\n")
    print("| Service | Quantity | Middle third | Last third | Peak | Allowance | Level |")
    print("|---|---|---|---|---|---|---|")
    faults = []
    for (service, quantity), values in samples.items():
        levels, allowance = Levels.of(values), ALLOWANCES[quantity]
        figures = " | ".join(f"{round(v, 1):g}" for v in (levels.middle, levels.last, levels.peak))
        level = levels.is_level(allowance)
        print(f"| {service} | {quantity} | {figures} | {allowance} | {'yes' if level else 'NO'} |")
        faults += [] if level else [f"{service}: {quantity} has not levelled off"]
    return faults


def _run(folder: Path, minutes: float) -> list[str]:
    with running_plant(folder, **_settings(minutes)) as plant, running_line(plant) as line:
        print(f"Figures are {' / '.join(ALLOWANCES)}, where they apply.", flush=True)
        faults = _report(_soak(plant, line, minutes))
        boards, rounds = _counts(plant)
        live = plant.agent.get("/api/model")["live"]["source"]
        print(
            f"\n{boards} boards, {len(line.ledger.labels)} labels and {rounds} rounds in ", end=""
        )
        print(f"{minutes:g} minutes. The line runs {live}.")
        for name, count, rate in (
            ("boards", boards, BOARDS_A_MINUTE),
            ("rounds", rounds, ROUNDS_A_MINUTE),
        ):
            if count < (needed := math.floor(rate * minutes + 1e-6)):
                faults.append(f"{count} {name} are fewer than {needed}")
        if rounds > 1 and live not in (f"release {rounds}", f"release {rounds + 1}"):
            faults.append("the station has fallen behind the releases")
        return faults + line.ledger.false_passes([])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--keep", type=Path, help="leave logs and state in this folder")
    options = parser.parse_args()
    if not options.minutes >= 1:
        parser.error("--minutes must be at least 1")
    with scratch_folder(options.keep) as folder:
        try:
            faults = _run(folder, options.minutes)
        except (OSError, RuntimeError, httpx.HTTPError) as error:
            faults = [f"the soak could not go on: {error}"]
    print(*(f"FAULT: {fault}" for fault in faults[:20]), "FAILED" if faults else "ok", sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
