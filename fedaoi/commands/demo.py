"""`fedaoi demo`."""

import json
import logging
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from fedaoi.commands.data_options import ClassMap, Split, WithGolden, load_dataset
from fedaoi.commands.model_options import Json
from service.errors import ServiceError

log = logging.getLogger(__name__)

_OWN_BOARDS = "that needs drawn boards, and the lines run those of --data"


def demo(
    data: Annotated[
        Path | None, typer.Option(help="Stream these labelled boards in place of synthetic ones.")
    ] = None,
    agents: Annotated[int, typer.Option(min=1, max=16)] = 2,
    secure: Annotated[
        bool, typer.Option("--secure", help="Use secure aggregation, with at least three stations.")
    ] = False,
    new_fault: Annotated[
        bool,
        typer.Option(
            "--new-fault",
            help="Measure how well other stations learn a new fault's name, and stop.",
        ),
    ] = False,
    rounds: Annotated[
        int | None,
        typer.Option(min=1, help="Stop after this many of training, and score the outcome."),
    ] = None,
    steps: Annotated[int, typer.Option(min=1, max=5000, help="For each station in a round.")] = 400,
    seed: Annotated[int, typer.Option(min=0, max=1_000_000)] = 0,
    keep: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep configs, logs and state in a new folder."),
    ] = None,
    split: Split = None,
    with_golden: WithGolden = False,
    class_map: ClassMap = None,
    as_json: Json = False,
) -> None:
    """Run a broker, an aggregator and stations on this machine, and watch them learn."""
    from fedaoi.demo.run import (
        FAULT,
        MEASURED_SITES,
        DemoPlan,
        first_model,
        measure_story,
        run_demo,
    )
    from fedaoi.demo.supply import partitioned_supply, synthetic_supply
    from fedaoi.demo.watch import Stopped
    from fedaoi.demo.weights import why_no_weights
    from models.folder import STARTER
    from models.training.availability import HOW_TO_INSTALL, can_train
    from service.lifecycle import stop_on_signals

    if not can_train():
        raise ServiceError(HOW_TO_INSTALL)
    if new_fault and data:
        raise typer.BadParameter("--new-fault does not go with --data")
    if as_json and not (rounds or new_fault):
        raise typer.BadParameter("--json needs --rounds")
    if keep and keep.exists() and any(keep.iterdir()):
        raise ServiceError(f"{keep}: is not empty")
    agents = max(agents, 3 if secure else 1, MEASURED_SITES if new_fault else 1)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s  %(message)s", datefmt="%X")
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fedaoi-")))
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        model = STARTER
        if data:
            dataset = load_dataset(data, split=split, with_golden=with_golden, class_map=class_map)
            supply = partitioned_supply(dataset.samples, agents, seed, with_golden)
            model = first_model(folder, dataset.samples)
        try:
            left_out = why_no_weights(stop := stop_on_signals()) or (data and _OWN_BOARDS)
            if left_out and new_fault:
                raise ServiceError(left_out)
            if left_out:
                log.info("Left out: catching a fault that has no class, because %s", left_out)
            fault = None if left_out else FAULT
            if not data:
                supply = synthetic_supply(folder / "boards", agents, seed, with_golden, fault)
            plan = DemoPlan(folder, model, supply, fault, rounds, steps, secure)
            summary = (measure_story if new_fault else run_demo)(plan, stop)
        except Stopped:
            # Stopping is how an endless demo ends, but it cuts a counted one short.
            raise typer.Exit(130 if rounds or new_fault else 0) from None
    if left_out:
        summary["teaching"] = {"shown": False, "reason": left_out}
    if as_json:
        print(json.dumps(summary))
    elif new_fault:
        _print_recall(summary["fault"], summary["rounds"][-1])
    else:
        _print_summary(summary)


def _print_summary(summary: dict[str, Any]) -> None:
    print(f"mAP50 went from {summary['map50_before']:.3f} to {summary['map50_after']:.3f}")
    for agent in summary["agents"]:
        print("{name}: {boards_inspected} boards, {model_before} to {model_after}".format(**agent))
    if not (told := summary["new_fault"]):
        print(f"Teaching from good boards was left out: {summary['teaching']['reason']}")
        return
    print("line-1 caught {caught_as_unknown} of {met_on} new faults as unknown".format(**told))
    _print_recall(told["fault"], told)


def _print_recall(fault: str, shares: dict[str, Any]) -> None:
    for line, recall in shares["recall"].items():
        print(
            f"{line} never labelled a {fault}. It stops {shares['stopped'][line]:.0%} of them and "
            f"calls {shares['named'][line]:.0%} by name, {recall:.0%} with a close box"
        )
