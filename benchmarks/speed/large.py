"""An assembled board of 5 megapixels, which is `transistor` enlarged, and a panel."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import httpx
import numpy as np

from benchmarks.reference.trials import saved
from benchmarks.speed.real_sets import TAUGHT_FROM, RealSet
from benchmarks.speed.verdicts import race
from benchmarks.station_rig import peak_mb, station, station_process, teach_at, upload
from benchmarks.support.commands import public_data
from benchmarks.support.table import median_and_range, print_row
from boards.images import Image, encode_image, read_image
from boards.synthetic import Design, Look, render
from boards.synthetic.panel import panel_of
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector, Recipe
from models.reference import Reference, fetch_backbone, teach
from models.runtimes import default_threads
from service.job import Job

_SIZE_WH = 2240, 2240
_TIMED = 4


def large(scratch: Path, runs: int) -> None:
    """Teaching, each time in a fresh process; then verdicts, and a station's memory."""
    boards, file = RealSet.named("transistor"), scratch / "reference"
    photos = [*boards.taught, *boards.good[:_TIMED], *boards.defective[:_TIMED]]
    paths = saved(map(_enlarged, photos), scratch, ".jpg")
    taught, tested = paths[:TAUGHT_FROM], paths[TAUGHT_FROM:]
    job = partial(_teaching, taught, file)
    seconds, worked, peaks = zip(
        *(Job(job, threads=default_threads()).result() for _ in range(runs)), strict=True
    )
    print_row("Teaching 16 boards of 5 megapixels", median_and_range(seconds, "s", 1), "", "")
    print_row("Its processor time", median_and_range(worked, "s", 1), "", "")
    print_row("Its peak memory", median_and_range(peaks, "MB"), "", "")
    print_row("Its reference's file", f"{file.stat().st_size / 1e6:.0f} MB", "", "")
    recipe = Recipe(reference=Reference.open(file))
    inspect = partial(Inspector(ModelFolder.open(STARTER)).inspect_file, recipe=recipe)
    race("5 megapixels, good", tested[:_TIMED], inspect, {}, runs)
    race("5 megapixels, defective", tested[_TIMED:], inspect, {}, runs)
    with closing(station_process(scratch)) as daemon:
        teach_at(daemon.http, "default", [path.read_bytes() for path in taught])
        daemon.terminate()  # so that the peak is not that of adding the pictures
        daemon.start()
        daemon.get("/api/status")
        for path in tested:
            upload(daemon.http, path.read_bytes())
        print_row("A station's peak memory with it", f"{peak_mb(daemon.process.pid)} MB", "", "")


def _enlarged(photo: Path) -> Image:
    return np.asarray(cv2.resize(read_image(photo), _SIZE_WH, interpolation=cv2.INTER_CUBIC), "B")


def _teaching(pictures: Sequence[Path], file: Path) -> tuple[float, float, int]:
    backbone, began, worked = fetch_backbone(), time.perf_counter(), time.process_time()
    file.write_bytes(teach(pictures, backbone, ModelFolder.open(STARTER)).to_bytes())
    return time.perf_counter() - began, time.process_time() - worked, peak_mb("self")


def one_more(scratch: Path, _: int) -> None:
    """At a station, from uploading the 101st good board until the line uses it. One run."""
    *hundred, last = map(Path.read_bytes, sorted(public_data().glob("conveyor/line/*"))[:101])
    with station(scratch) as (_agent, http):
        teach_at(http, "default", hundred)
        began = time.perf_counter()
        teach_at(http, "default", [last])
        seconds = time.perf_counter() - began
    print_row("Adding one good board to 100 of `conveyor`", f"{seconds:.1f} s", "", "")


def panel(scratch: Path, runs: int) -> None:
    """At a station, a drawn 2x3 panel of 4.3 megapixels, as six boards and as one."""
    design, look = Design.random(1, (800, 700)), Look.random(1, "deep green")

    def drawn(seed: int, defects: int = 0) -> tuple[bytes, Any]:
        boards = [render(design, look, 6 * seed + n, defects * (n == 4))[0] for n in range(6)]
        picture, boxes = panel_of(boards, 3)
        return encode_image(picture), boxes

    with station(scratch) as (_, http):
        for name in ("one", "six"):
            http.put(f"/api/products/{name}", json={"scale": 0.5}).raise_for_status()
        picture, boxes = drawn(0)
        http.put("/api/products/six/panel/picture", content=picture).raise_for_status()
        layout = {"positions": [{"xyxy": box} for box in boxes]}
        http.put("/api/products/six/panel", json=layout).raise_for_status()
        good = [drawn(seed)[0] for seed in range(8)]
        teach_at(http, "one", good)
        teach_at(http, "six", good[:2])
        for kind, defects in (("good", 0), ("one defective", 2)):
            files = [drawn(100 + seed, defects)[0] for seed in range(runs + 1)]
            one, six = np.transpose([_as_one_and_six(http, data) for data in files][1:])
            ratio = median_and_range(six / one, "times", 1)
            against = f"{ratio} as long as one board, at {np.median(one):.0f} ms"
            print_row(f"A panel of six, {kind}", median_and_range(six, "ms"), against, "")


def _as_one_and_six(http: httpx.Client, data: bytes) -> list[float]:
    return [upload(http, data, product=name)["milliseconds"] for name in ("one", "six")]
