"""The services' wall clock jumps ten years on, twenty back, and home. The machine's never moves."""

import shutil
import struct
import subprocess
import time
from pathlib import Path

from benchmarks.drills.drill import Drill, say
from rig.line import Line
from rig.plant import Plant

_YEAR = 365 * 86_400


def _environment(folder: Path, shift_file: Path) -> dict[str, str]:
    if not shutil.which("cc"):
        raise RuntimeError("it needs a C compiler: sudo apt-get install gcc libc6-dev")
    library, source = folder / "shifted_clock.so", Path(__file__).with_name("shifted_clock.c")
    if subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source]).returncode:
        raise RuntimeError(f"{source.name} does not compile")
    return {"LD_PRELOAD": str(library), "CLOCK_SHIFT": str(shift_file)}


def run(drill: Drill) -> None:
    drill.folder.mkdir(parents=True)
    shift_file = drill.folder / "shift"
    shift_file.write_bytes(bytes(8))

    def jump(plant: Plant, line: Line, years: int) -> None:
        with shift_file.open("r+b") as file:
            file.write(struct.pack("q", years * _YEAR))

        def both_have_jumped() -> bool:
            (site,) = plant.aggregator.get("/api/status")["sites"]
            times = line.ledger.published[-1]["time"], site["seen"]
            return all(abs(seen - time.time() - years * _YEAR) < 3600 for seen in times)

        drill.expect("both services showed the new time", both_have_jumped)
        say(f"the clock is {years:+} years out")

    def restart(plant: Plant, line: Line) -> None:
        """The clean-up runs a second after each start, and would otherwise be long in coming."""
        drill.stop(plant.agent)
        plant.agent.start()
        plant.agent.get("/api/status")
        time.sleep(2)
        line.wait_for_verdicts(5)

    with drill.staged(environment=_environment(drill.folder, shift_file)) as (plant, line):
        plant.open_round()
        drill.expect("the trainer started", plant.agent.children)
        line.wait_for_verdicts(5)
        jump(plant, line, 10)
        restart(plant, line)
        jump(plant, line, -10)
        drill.stop(plant.aggregator)
        plant.aggregator.start()
        line.wait_for_verdicts(5)
        jump(plant, line, 0)
        restart(plant, line)
        if (rounds := len(plant.aggregator.get("/api/status")["rounds"])) != 1:
            drill.fail(f"the jumps made {rounds} rounds out of one")
