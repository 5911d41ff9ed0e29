"""`fedaoi study`."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedaoi.commands.data_options import AsJson, printable, report_problems
from service.errors import ServiceError

if TYPE_CHECKING:
    from fedaoi.study.config import StudyConfig
    from fedaoi.study.plan import Run

INTERRUPTED = 130
_BYTES_A_WORKER = 1_500_000_000


def study(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Name it again to resume.")],
    seeds: Annotated[int | None, typer.Option(min=1, max=100, help="How many seeds.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps for each arm.")] = None,
    strategy: Annotated[
        list[str] | None, typer.Option(help="Only this strategy or label. Repeat it for more.")
    ] = None,
    arm: Annotated[
        list[str] | None, typer.Option(help="Only local, federated or centralized. Repeat it.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Runs at a time; one a core unless given.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS|local", help="Run on this Ray cluster.")
    ] = None,
    data_root: Annotated[
        Path | None, typer.Option(envvar="FEDAOI_DATA", help="Replaces the file's data.root.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the runs.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare local, federated and centralized learning on your boards."""
    from boards.samples import STARTER_CLASSES
    from fedaoi.study.config import StudyConfig, data_folder
    from fedaoi.study.datasets import partition_data, read_study_data
    from fedaoi.study.plan import plan_runs
    from fedaoi.study.results import gather, write_results
    from models.folder import ModelFolder
    from service.config import load_config

    config = _overridden(load_config(file, StudyConfig), seeds, steps, strategy, arm)
    first = config.model.folder
    known = ModelFolder.open(first).manifest.classes if first else STARTER_CLASSES
    data = read_study_data(config.data, data_folder(config.data, file, data_root), known)
    report_problems(data.problems)
    out = out.absolute()
    splits = [partition_data(data, config, seed, out / "boards") for seed in range(config.seeds)]
    runs = plan_runs(config, data, splits)
    if dry_run:
        _print_plan(runs, as_json)
        return
    with ExitStack() as stack:
        _lock(stack, out)
        failures = _complete(runs, out / "runs", workers, ray)
        results = gather(config, splits, runs, out / "runs", failures)
        (out / "report.html").unlink(missing_ok=True)
        write_results(results, out)
        if results["runs"]:
            from fedaoi.study.report import write_report

            print(f"Report: {write_report(results, config, out)}", file=sys.stderr)
    if as_json:
        print(json.dumps(results))
    elif results["runs"]:
        _print_summary(results["summary"])
    if failures:
        raise ServiceError(
            f"{len(failures)} of {len(runs)} runs failed; run it again to retry them"
        )


def _overridden(
    config: "StudyConfig",
    seeds: int | None,
    steps: int | None,
    strategies: list[str] | None,
    arms: list[str] | None,
) -> "StudyConfig":
    from pydantic import ValidationError

    changes = {name: getattr(config, name) for name in type(config).model_fields}
    changes["seeds"] = seeds or config.seeds
    changes["arms"] = arms or config.arms
    changes["training"] = config.training.model_copy(update={"steps": steps} if steps else {})
    if strategies:
        own = {method.title.lower(): method for method in config.strategies}
        changes["strategies"] = [own.get(name.lower(), name) for name in dict.fromkeys(strategies)]
    try:
        return type(config).model_validate(changes)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ServiceError(
            fault["msg"].removeprefix("Value error, ").replace("Input", "--arm")
        ) from None


def _lock(stack: ExitStack, out: Path) -> None:
    from service.lifecycle import lock_state_dir

    try:
        stack.enter_context(lock_state_dir(out / "runs"))
    except ServiceError:
        raise ServiceError(f"{out}: another study is running in this folder") from None


def _complete(
    runs: Sequence["Run"], folder: Path, workers: int | None, ray: str | None
) -> dict["Run", str]:
    import psutil

    from fedaoi.study.ray_cluster import RayTask, connected
    from fedaoi.study.schedule import complete
    from service.job import Job

    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    here = workers or max(1, min(cores, psutil.virtual_memory().available // _BYTES_A_WORKER))
    try:
        if ray is None:
            return complete(runs, folder, Job, here)
        with connected(ray, here) as cpus:
            return complete(runs, folder, RayTask, workers or cpus)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to resume.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None


def _print_plan(runs: Sequence["Run"], as_json: bool) -> None:
    plan: list[dict[str, Any]] = [
        {
            "run": run.title,
            "boards": [len(boards) for boards in run.sites.values()],
            "steps": run.steps - run.inherited_steps,
        }
        for run in runs
    ]
    if as_json:
        print(json.dumps({"runs": plan, "test_boards": len(runs[0].test)}))
        return
    for line in plan:
        boards = " + ".join(map(str, line["boards"]))
        print(f"{printable(line['run'])}: {line['steps']:,} steps on {boards} boards")
    steps = sum(line["steps"] for line in plan)
    print(f"{len(plan)} runs, {steps:,} steps, {len(runs[0].test):,} test boards")


def _print_summary(summary: list[dict[str, Any]]) -> None:
    from fedaoi.study.summary import caution, with_spread

    width = max(len(line["title"]) for line in summary)
    print(f"{'arm':<{width}}{'mAP50':>16}{'mAP50-95':>16}{'of centralized':>16}")
    for line in summary:
        share = line["share_of_centralized"]
        cells = [with_spread(line["map50"]), with_spread(line["map50_95"])]
        cells.append("" if share is None else f"{share:.1%}")
        print(
            f"{printable(line['title']):<{width}}"
            + "".join(f"{cell:>16}" for cell in cells).rstrip()
        )
    if doubt := caution(summary):
        print(doubt, file=sys.stderr)
