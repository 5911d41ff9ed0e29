"""Both services keep their state on a small tmpfs, and restart while it is full."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.drills.drill import Drill, records_of, say

_SIZE = "160m"


@contextmanager
def _small_disk(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True)
    command = ["mount", "-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs", str(folder)]
    if subprocess.run(command, capture_output=True).returncode:
        raise RuntimeError("a tmpfs cannot be mounted; run this as root, or under `unshare -rm`")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def _fill(ballast: Path) -> None:
    with suppress(OSError), ballast.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))


def run(drill: Drill) -> None:
    with _small_disk(drill.folder / "disk") as disk, drill.staged(state=disk) as (plant, line):
        ballast = disk / "ballast"

        def verdicts_wait() -> bool:
            _fill(ballast)
            return "Verdicts cannot be stored" in plant.alarms().get("disk", "")

        plant.open_round()
        drill.expect("the trainer started", plant.agent.children)
        drill.expect("verdicts could not be stored", verdicts_wait)
        say(f"a {_SIZE} tmpfs is full: {plant.alarms()['disk']}")
        line.label(records_of(plant)[-1])  # it may be refused, but not acknowledged and then lost
        line.wait_for_verdicts(10)
        for daemon in (plant.agent, plant.aggregator):
            daemon.kill()
            daemon.start()
        plant.aggregator.get("/api/status")
        drill.expect("verdicts could not be stored after kill -9", verdicts_wait)
        line.wait_for_verdicts(10)
        drill.stop(plant.agent, "on a full disk")
        plant.agent.start()
        plant.agent.get("/api/status")
        line.wait_for_verdicts(10)
        ballast.unlink()
