"""`fedaoi demo`."""

import json
import logging
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from fedaoi.commands.data_options import ClassMap, Split, WithGolden, load_dataset
from fedaoi.commands.model_options import Json
from service.errors import ServiceError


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
            "--new-fault", help="Show one station name a new fault, and two others learn it."
        ),
    ] = False,
    rounds: Annotated[
        int | None, typer.Option(min=1, help="Stop after this many and score the outcome.")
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
    from fedaoi.demo.run import Plan, Stopped, first_model, run_demo
    from fedaoi.demo.supply import partitioned_supply, synthetic_supply
    from models.folder import STARTER
    from models.training.availability import HOW_TO_INSTALL, can_train
    from service.lifecycle import stop_on_signals

    if not can_train():
        raise ServiceError(HOW_TO_INSTALL)
    if new_fault and (data or secure):
        raise typer.BadParameter("--new-fault goes with neither --data nor --secure")
    if as_json and not (rounds or new_fault):
        raise typer.BadParameter("--json needs --rounds")
    if keep and keep.exists() and any(keep.iterdir()):
        raise ServiceError(f"{keep}: is not empty")
    agents = max(agents, 3) if secure else agents
    logging.basicConfig(level=logging.INFO, format="%(asctime)s  %(message)s", datefmt="%X")
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fedaoi-")))
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        if new_fault:
            _tell_new_fault(folder, rounds, steps, seed, as_json)
            return
        if data:
            dataset = load_dataset(data, split=split, with_golden=with_golden, class_map=class_map)
            supply = partitioned_supply(dataset.samples, agents, seed, with_golden)
            model = first_model(folder, dataset.samples)
        else:
            supply, model = synthetic_supply(folder / "boards", agents, seed, with_golden), STARTER
        try:
            summary = run_demo(
                Plan(folder, model, supply, rounds, steps, seed, secure), stop_on_signals()
            )
        except Stopped:
            # Stopping is how an endless demo ends, but it cuts a counted one short.
            raise typer.Exit(130 if rounds else 0) from None
    if as_json:
        print(json.dumps(summary))
        return
    print(f"mAP50 went from {summary['map50_before']:.3f} to {summary['map50_after']:.3f}")
    for agent in summary["agents"]:
        print("{name}: {boards_inspected} boards, {model_before} to {model_after}".format(**agent))
    teaching = summary["teaching"]
    if "faults" in teaching:
        caught = sum(fault["verdict"] != "pass" for fault in teaching["faults"])
        print(
            f"Taught from {teaching['taught_from']} good boards, a station stopped {caught} of "
            f"{len(teaching['faults'])} faults that have no class, and "
            f"{teaching['false_rejects']} of {teaching['good']} good boards"
        )
    else:
        print(f"Teaching from good boards was left out: {teaching['reason']}")


def _tell_new_fault(folder: Path, rounds: int | None, steps: int, seed: int, as_json: bool) -> None:
    from fedaoi.demo.first_day import weights_folder
    from fedaoi.demo.new_fault import MOST_ROUNDS, Story, tell
    from fedaoi.demo.run import Stopped
    from service.lifecycle import stop_on_signals

    backbone = weights_folder(stop := stop_on_signals())
    try:
        told = tell(
            Story(folder, backbone, rounds=rounds or MOST_ROUNDS, steps=steps, seed=seed), stop
        )
    except Stopped:
        raise typer.Exit(130) from None
    if as_json:
        print(json.dumps(told))
        return
    for name, recall in told["rounds"][-1]["recall"].items():
        print(f"After round {len(told['rounds'])}, {name} calls {recall:.0%} of them by name")
