"""Seconds from a name's fifth label until a real station uses it, on a board of 1.9 megapixels.

python -m benchmarks.label_to_name
"""

import json
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from agent.naming.gate import LEAST_EXAMPLES
from benchmarks.station_rig import station, teach_at
from boards.images import Image, encode_image
from boards.synthetic import Design, Look, render
from boards.synthetic.unnamed import KINDS, paint_fault
from rig.mosquitto import wait_for

_GOOD_BOARDS = 8
_NO_TRAINING = {"alone": {"new_labels": 1000}}


def _label(http: httpx.Client, good: Image, kind: str, seed: int) -> None:
    image, fault = paint_fault(good, kind, seed)
    board = http.post("/api/inspect", content=encode_image(image)).raise_for_status().json()
    boxes = [{"label": kind, "xyxy": fault.xyxy[0].tolist()}]
    label = {"base_revision": 0, "boxes": boxes, "new_names": True}
    http.put(f"/api/boards/{board['id']}/label", json=label).raise_for_status()


def _learnt(http: httpx.Client) -> dict[str, Any]:
    def settled() -> Any:
        status = http.get("/api/names/classifier").json()
        assert not status["problem"], status["problem"]
        return not (status["learning"] or status["pending"]) and status

    return dict(wait_for(settled, 900))


def _children_seconds() -> float:
    return sum(os.times()[2:4])


def main() -> None:
    design, look = Design.random(1, (1600, 1200)), Look.random(1, "deep green")
    good = [render(design, look, seed)[0] for seed in range(_GOOD_BOARDS)]
    with (
        TemporaryDirectory(prefix="fedaoi-") as folder,
        station(Path(folder), learning=_NO_TRAINING) as (_, http),
    ):
        teach_at(http, "default", map(encode_image, good))
        for number, kind in enumerate(KINDS):
            for seed in range(LEAST_EXAMPLES):
                if seed == LEAST_EXAMPLES - 1:
                    assert kind not in _learnt(http)["on_the_line"]
                _label(http, good[seed], kind, 10 * number + seed)
            started, spent = time.monotonic(), _children_seconds()
            figures = {
                "in_use": kind in _learnt(http)["on_the_line"],
                "seconds": round(time.monotonic() - started, 1),
                "processor_seconds": round(_children_seconds() - spent, 1),
                "load": round(os.getloadavg()[0], 1),
            }
            print(json.dumps({"name": kind, **figures}), flush=True)


if __name__ == "__main__":
    main()
