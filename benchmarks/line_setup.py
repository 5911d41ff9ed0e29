"""What panels and changeover cost a real station, in milliseconds from picture to verdict.

python -m benchmarks.line_setup panel|changeover
"""

import argparse
import json
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from agent.capture.source import Capture, Trigger, TriggerContext
from agent.station import Station
from agent.store.references import reference_path
from benchmarks.station_rig import station, teach
from boards.images import Image, encode_image
from boards.synthetic import Design, Look, render
from boards.synthetic.panel import panel_of
from models.reference import Reference
from models.reference.storage import encode

_REPEATS = 7
_PRODUCTS, _REFERENCE_FILES = 200, 6
_LOOK = Look.random(1, "deep green")


def _inspect(http: httpx.Client, data: bytes, product: str) -> dict[str, Any]:
    board = http.post("/api/inspect", content=data, params={"product": product}).json()
    assert board["verdict"] in ("pass", "fail"), board
    return dict(board)


def panel(_: Station, http: httpx.Client) -> dict[str, Any]:
    """A panel of 2x3 and 4.3 megapixels, as six boards and as one, in turns."""
    design = Design.random(1, (800, 700))

    def drawn(seed: int, defects: int = 0) -> tuple[Image, Any]:
        boards = [render(design, _LOOK, 6 * seed + n, defects * (n == 4))[0] for n in range(6)]
        return panel_of(boards, 3)

    for name in ("one", "six"):
        http.put(f"/api/products/{name}", json={"scale": 0.5}).raise_for_status()
    picture, boxes = drawn(0)
    http.put("/api/products/six/panel/picture", content=encode_image(picture)).raise_for_status()
    layout = {"positions": [{"xyxy": box} for box in boxes]}
    http.put("/api/products/six/panel", json=layout).raise_for_status()
    figures = {}
    for stage in ("model alone", "with a reference"):
        if stage == "with a reference":
            teach(http, "one", [drawn(seed)[0] for seed in range(8)])
            teach(http, "six", [drawn(seed)[0] for seed in range(2)])
        for kind, defects in (("good", 0), ("one board defective", 2)):
            files = [encode_image(drawn(100 + seed, defects)[0]) for seed in range(_REPEATS + 1)]
            times = [
                [_inspect(http, data, name)["milliseconds"] for name in ("one", "six")]
                for data in files
            ]
            one, six = map(median, zip(*times[1:], strict=True))
            figures[f"{stage}, {kind}"] = {
                "as_one_ms": one,
                "as_six_ms": six,
                "ratio": round(six / one, 2),
            }
    return figures


def changeover(running: Station, http: httpx.Client) -> dict[str, Any]:
    """Among 200 products of 3 megapixels. They share more reference files than stay loaded."""
    design = Design.random(1, (2048, 1536))
    http.put("/api/products/default", json={"scale": 0.5}).raise_for_status()
    teach(http, "default", [render(design, _LOOK, seed, 0)[0] for seed in range(8)])
    running.teacher.stop()  # the copies have no good boards, and it would withdraw their references
    taught, state_dir = running.products.get("default"), running.config.state_dir
    known = Reference.open(reference_path(state_dir, str(taught.reference))).data
    copies = [f"{number:012x}" for number in range(_REFERENCE_FILES)]
    for copy in copies:
        reference_path(state_dir, copy).write_bytes(encode(replace(known, id=copy)))
    for number, copy in zip(range(1, _PRODUCTS), cycle(copies)):
        running.products.save(replace(taught, name=f"p{number}", reference=copy))
    unseen = (f"p{number}" for number in range(1, _PRODUCTS))

    def announced(name: str) -> None:
        running.handshake.write(product=name)
        time.sleep(1)

    def by_hand(name: str) -> None:
        http.post(f"/api/products/{name}/activate").raise_for_status()

    ways: dict[str, Callable[[str], None]] = {
        "by hand": by_hand,
        "by the PLC, a second ahead": announced,
        "with the board": lambda _: None,
    }
    figures = {}
    for kind, defects in (("good", 0), ("defective", 2)):
        data = encode_image(render(design, _LOOK, 100 * bool(defects), defects)[0])
        for way, change in ways.items():
            times = []
            for _ in range(_REPEATS):
                change(name := next(unseen))
                first = _timed(running, data, name)
                times.append((first, _timed(running, data, name)))
            first, usual = map(median, zip(*times, strict=True))
            figures[f"{kind}, {way}"] = {
                "first_ms": first,
                "usual_ms": usual,
                "ratio": round(first / usual, 2),
            }
    return figures


def _timed(running: Station, data: bytes, product: str) -> float:
    """Not by upload, which loads the product before the clock starts."""
    capture = Capture("board.jpg", data, trigger=Trigger(context=TriggerContext(product)))
    running.pipeline.submit(capture)
    board = capture.progress.result.result()
    assert (board.product, board.verdict != "error") == (product, True), board.reason
    return board.milliseconds


def main() -> None:
    measures = {"panel": panel, "changeover": changeover}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    measure = measures[parser.parse_args().measure]
    with (
        TemporaryDirectory(prefix="fedaoi-") as folder,
        station(Path(folder), learning={"enabled": False}) as (agent, http),
    ):
        for name, figures in measure(agent.station, http).items():
            print(json.dumps({"case": name, **figures}))


if __name__ == "__main__":
    main()
