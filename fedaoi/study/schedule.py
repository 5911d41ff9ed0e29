"""Getting through the runs, a few at a time. One that fails does not stop the others."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from fedaoi.study.plan import Run
from fedaoi.study.progress import Display, progress_of
from fedaoi.study.state import BEFORE_ARRIVAL, load_result
from fedaoi.study.worker import execute
from service.errors import ServiceError

_POLL_SECONDS = 0.25


class Launched(Protocol):
    def wait(self, seconds: float | None = None) -> bool: ...
    def result(self) -> None: ...
    def cancel(self) -> None: ...


Launch = Callable[[Callable[[], None]], Launched]


def complete(runs: Sequence[Run], folder: Path, launch: Launch, workers: int) -> dict[Run, str]:
    """Execute the runs that have no result yet. Returns why any of them failed."""
    waiting = [run for run in runs if load_result(folder / run.name) is None]
    progress = {run: progress_of(run, folder / run.name) for run in runs}
    running: dict[Run, Launched] = {}
    failures: dict[Run, str] = {}
    display = Display(workers)
    if any(one.done for one in progress.values()):
        display.say(f"Resuming: {len(runs) - len(waiting)} of {len(runs)} runs are done already")

    def may_start(run: Run) -> bool:
        baseline = run.baseline
        if baseline is None or (baseline not in waiting and baseline not in running):
            return True
        return (folder / baseline.name / BEFORE_ARRIVAL).exists()

    def collect(run: Run) -> None:
        try:
            running.pop(run).result()
            if (result := load_result(folder / run.name)) is None:
                raise ServiceError(
                    f"it left no result in {folder}; do all nodes share that folder?"
                )
            display.say(f"{run.title}: mAP50 {result.scores['map50']:.3f}")
        except ServiceError as error:
            failures[run] = str(error)
            del progress[run]
            display.say(f"{run.title} failed: {error}")

    try:
        with display.bar:
            while waiting or running:
                for run in [run for run in waiting if may_start(run)][: workers - len(running)]:
                    running[run] = launch(partial(execute, run, folder / run.name))
                    waiting.remove(run)
                time.sleep(_POLL_SECONDS)
                for run, task in list(running.items()):
                    ended = task.wait(0)
                    progress[run] = progress_of(run, folder / run.name)
                    if ended:
                        collect(run)
                if progress:
                    display.show(list(progress.values()))
    finally:
        for task in running.values():
            task.cancel()
    return failures
