"""Break a running station and aggregator, and check from outside that nothing was lost.

python -m benchmarks.drills [DRILL ...] [--kills 100] [--seed 0]
"""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import httpx

from benchmarks.drills import clock, corruption, full_disk, kills, outage, partition, stopping
from benchmarks.drills.drill import Drill, say
from benchmarks.support.scratch import scratch_folder

DRILLS: dict[str, Callable[[Drill], None]] = {
    "kills": kills.run,
    "outage": outage.run,
    "partition": partition.run,
    "full-disk": full_disk.run,
    "corrupt-model": corruption.run_model,
    "corrupt-database": corruption.run_database,
    "clock": clock.run,
    "sigterm": stopping.run,
}
COLUMNS = (
    *("Drill", "Boards", "Passed", "Labels", "Labels lost", "Not one verdict", "False passes"),
    *("Rounds", "Slowest stop (s)", "Took (s)", "Result"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drills", nargs="*", metavar="DRILL", help=f"of {', '.join(DRILLS)}")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="leave logs and state in this folder")
    options = parser.parse_args()
    if unknown := set(options.drills) - DRILLS.keys():
        parser.error(f"no drill is called {min(unknown)}; choose from {', '.join(DRILLS)}")
    if options.kills < 1:
        parser.error("--kills must be at least 1")
    drills = DRILLS | {"kills": partial(kills.run, count=options.kills, seed=options.seed)}
    rows: list[Sequence[str]] = [COLUMNS, ["---"] * len(COLUMNS)]
    failed = False
    with scratch_folder(options.keep) as folder:
        for name in dict.fromkeys(options.drills or drills):
            print(name, flush=True)
            drill, started = Drill(folder / name), time.monotonic()
            try:
                drills[name](drill)
            except (OSError, RuntimeError, httpx.HTTPError) as error:
                drill.fail(f"the drill could not go on: {error}")
            result = "FAILED" if drill.faults else "ok"
            rows.append([name, *drill.figures(), f"{time.monotonic() - started:.0f}", result])
            say(", ".join(f"{k}: {v}" for k, v in zip(COLUMNS[1:], rows[-1][1:], strict=True)))
            failed |= bool(drill.faults)
    print("", *(f"| {' | '.join(row)} |" for row in rows), sep="\n")
    sys.exit(failed)


if __name__ == "__main__":
    main()
