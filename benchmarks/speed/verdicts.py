"""File to verdict, in turns with the peers."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from benchmarks.reference.trials import auroc, saved
from benchmarks.speed.patchcore import PEERS, patchcore
from benchmarks.speed.real_sets import RealSet
from benchmarks.speed.stages import stage_times
from benchmarks.support.commands import public_data
from benchmarks.support.table import median_and_range, print_row
from boards.boxes import Boxes
from boards.disturbance import disturb
from boards.errors import DataError
from boards.images import Image, read_image, rescale
from boards.synthetic.unnamed import KINDS, paint_fault
from models.folder import STARTER, ModelFolder
from models.frame import Frame
from models.inspector import Inspection, Inspector, Recipe
from models.reference import fetch_backbone, teach

Run = Callable[[Path], object]
_TIMED = 10
_BARE_SCALE, _BARE_TAUGHT, _BARE_GOOD = 0.5, 8, 2


def assembled(name: str, scratch: Path, runs: int) -> None:
    """One of the real sets against PatchCore. Faults are painted where the set has none."""
    boards, model = RealSet.named(name), ModelFolder.open(STARTER)
    inspector, recipe = (
        Inspector(model),
        Recipe(reference=teach(boards.taught, fetch_backbone(), model)),
    )
    defective = boards.defective or saved(_painted(boards.good, recipe), scratch, ".jpg")
    found = {peer: patchcore(boards, backbone) for peer, backbone in PEERS.items()}
    peers = {peer: run for peer, run in found.items() if run}

    def ours(photo: Path) -> Inspection:
        return inspector.inspect_file(photo, recipe)

    for kind, photos in (("good", boards.good), ("defective", defective)):
        # An error ends early, and would flatter the time.
        judged = [photo for photo in photos[: 2 * _TIMED] if not ours(photo).reason]
        race(f"`{name}`, {kind}", judged[:_TIMED], ours, peers, runs)
    scorers = {"": lambda photo: ours(photo).anomaly_score, **peers}
    own, *others = (
        f"{peer} {auroc([*map(score, boards.good)], [*map(score, defective)]):.3f}".strip()
        for peer, score in scorers.items()
    )
    print_row(f"`{name}`, AUROC", own, "; ".join(others) or "anomalib is not installed", "")


def _painted(photos: Sequence[Path], recipe: Recipe) -> Iterator[Image]:
    for seed, photo in enumerate(photos):
        with suppress(DataError):  # no board, or no place on it for this kind
            board = recipe.locate(frame := Frame.of_file(photo), 1)
            assert board
            inside = board.template.board_in_frame(board.pose, frame.size_wh)
            yield paint_fault(frame.at(1), KINDS[seed % len(KINDS)], seed, inside)[0]


def bare(scratch: Path, runs: int) -> None:
    """HRIPCB at 4 to 7.5 megapixels against YOLOv8n. Good boards are disturbed clean ones."""
    from benchmarks.speed.yolo import stock_yolov8n  # the other rows need no PyTorch

    model, defective = ModelFolder.open(STARTER), sorted(public_data().glob("full-size/*.jpg"))
    inspector, good = Inspector(model), []
    recipes: dict[Path, Recipe] = {}
    for design in sorted({photo.name[:2] for photo in defective}):
        clean = rescale(read_image(public_data() / f"hripcb/PCB_USED/{design}.JPG"), 2)
        seeds = 5000 + 100 * int(design) + np.arange(_BARE_TAUGHT + _BARE_GOOD)
        (folder := scratch / design).mkdir()
        paths = saved(
            (disturb(clean, Boxes.of(), seed)[0] for seed in seeds.tolist()), folder, ".jpg"
        )
        reference = teach(paths[:_BARE_TAUGHT], fetch_backbone(), model, scale=_BARE_SCALE)
        own = [*paths[_BARE_TAUGHT:], *(one for one in defective if one.name[:2] == design)]
        recipes |= dict.fromkeys(own, Recipe(_BARE_SCALE, reference=reference))
        good += paths[_BARE_TAUGHT:]
    peers = {"stock YOLOv8n": stock_yolov8n(scratch, _BARE_SCALE)}

    def taught(photo: Path) -> Inspection:
        return inspector.inspect_file(photo, recipes[photo])

    def alone(photo: Path) -> Inspection:
        return inspector.inspect_file(photo, Recipe(_BARE_SCALE))

    race("Bare, good", good, taught, peers, runs)
    race("Bare, defective", defective, taught, peers, runs)
    race("Bare, defective, with no reference", defective, alone, peers, runs)


def race(
    title: str,
    photos: Sequence[Path],
    ours: Callable[[Path], Inspection],
    peers: Mapping[str, Run],
    runs: int,
) -> None:
    """Print a row. A run's time is its mean over the photos, and is set against the same run's."""
    results = [ours(photo) for photo in photos]
    if reasons := [result.reason for result in results if result.reason]:
        raise SystemExit(f"{title}: {reasons[0]}")
    for peer in peers.values():
        peer(photos[0])
    # Taking turns spreads any drift of the machine over all.
    own, *theirs = np.transpose(
        [[_mean_ms(run, photos) for run in (ours, *peers.values())] for _ in range(runs)]
    )
    against = (
        f"{median_and_range(times / own, 'times', 1)} {peer}, at {np.median(times):.0f} ms"
        for peer, times in zip(peers, theirs, strict=True)
    )
    passed = sum(result.verdict == "pass" for result in results)
    stages = (f"{stage} {ms:.1f}" for stage, ms in stage_times(ours, photos).items())
    title = f"{title} ({passed} of {len(photos)} pass)"
    print_row(title, median_and_range(own, "ms"), "; ".join(against), ", ".join(stages))


def _mean_ms(run: Run, photos: Sequence[Path]) -> float:
    time.sleep(0.3)  # the last contender's threads may still be spinning
    began = time.perf_counter()
    for photo in photos:
        run(photo)
    return 1000 * (time.perf_counter() - began) / len(photos)
