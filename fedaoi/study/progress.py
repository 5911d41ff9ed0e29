"""How far a study is, and how long the rest may take."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from fedaoi.study.plan import Run
from fedaoi.study.state import load_progress, load_result

_SECONDS_A_LINE = 30


@dataclass(frozen=True)
class RunProgress:
    architecture: str
    steps: int
    done: int
    seconds: float


def progress_of(run: Run, folder: Path) -> RunProgress:
    result = load_result(folder)
    steps, seconds = (result.steps, result.seconds) if result else load_progress(folder)
    inherited = run.inherited_steps
    done = max(steps - inherited, 0)
    return RunProgress(
        run.start.architecture, run.steps - inherited, done, seconds * done / max(steps, 1)
    )


def seconds_left(progress: Sequence[RunProgress], workers: int) -> float | None:
    """Estimate the time left, from each architecture's pace so far or else the slowest."""
    steps: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    for one in progress:
        steps[one.architecture] += one.done
        seconds[one.architecture] = seconds.get(one.architecture, 0) + one.seconds
    pace = {name: seconds[name] / count for name, count in steps.items() if count}
    if not pace:
        return None
    slowest = max(pace.values())
    left = [(one.steps - one.done) * pace.get(one.architecture, slowest) for one in progress]
    return max(sum(left) / workers, *left)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min" if seconds >= 90 else f"{seconds:.0f} s"


class Display:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self.bar = Progress(
            BarColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self.bar.add_task("starting", total=1)
        self._next_line = 0.0

    def say(self, line: str) -> None:
        self._console.print(line)

    def show(self, progress: Sequence[RunProgress]) -> None:
        share = sum(one.done for one in progress) / sum(one.steps for one in progress)
        ended = sum(one.done == one.steps for one in progress)
        left = seconds_left(progress, self._workers)
        line = f"{share:.0%}, {ended} of {len(progress)} runs done"
        line += "" if left is None else f", about {duration(left)} left"
        self.bar.update(self._task, completed=share, description=line)
        if not self._console.is_terminal and left and time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _SECONDS_A_LINE
            self.say(line)
