"""False rejects and known faults on a running station, while a technician clears each false call.

The conveyor's frames come in order, and the first 16 teach. Each later frame that does not pass is
labelled good and added to the good boards, and the next frame waits until that has been proved. A
held change is discarded. Every tenth frame also comes with a painted fault, which is labelled.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import typer

from benchmarks.station_rig import station, teach_at
from benchmarks.support.conveyor import Conveyor
from benchmarks.support.scratch import scratch_folder
from boards.boxes import Boxes, intersections
from boards.errors import DataError
from boards.images import encode_image, read_image
from boards.synthetic.unnamed import KINDS, paint_fault
from models.reference import DEFAULT_FALSE_REJECTS
from rig.mosquitto import wait_for

_PRODUCT = "/api/products/default"
_TAUGHT, _FAULT_EVERY = 16, 10


class _Technician:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self.held = 0

    def inspect(self, picture: bytes) -> dict[str, Any]:
        return dict(self._http.post("/api/inspect", content=picture).raise_for_status().json())

    def label(self, board: dict[str, Any], faults: Boxes) -> None:
        boxes = [{"label": "unknown", "xyxy": box} for box in faults.xyxy.tolist()]
        body = {"base_revision": 0, "boxes": boxes}
        self._http.put(f"/api/boards/{board['id']}/label", json=body).raise_for_status()

    def clear(self, board: dict[str, Any]) -> None:
        self.label(board, Boxes.of())
        self._http.post(f"{_PRODUCT}/good-boards?board={board['id']}").raise_for_status()
        wait_for(self._has_settled, 900)

    def _has_settled(self) -> bool:
        if self._http.get(f"{_PRODUCT}/proof").json()["state"] == "held":
            self.held += 1
            self._http.post(f"{_PRODUCT}/proof/discard").raise_for_status()
        return bool(self._http.get(f"{_PRODUCT}/teaching").json()["state"] == "taught")


def _is_caught(board: dict[str, Any], fault: Boxes) -> bool:
    return bool(intersections(Boxes.from_json(board["defects"]).xyxy, fault.xyxy).any())


def main(keep: Path | None = None, backwards: bool = False) -> None:
    conveyor = Conveyor()
    frames, half = conveyor.frames[:: -1 if backwards else 1], len(conveyor.frames) // 2
    verdicts: dict[int, str] = {}
    painted, known = 0, []
    # With no training, every change comes from the cleared boards.
    with (
        scratch_folder(keep) as folder,
        station(folder / "state", learning={"enabled": False}) as (_, http),
    ):
        teach_at(http, "default", [path.read_bytes() for path in frames[:_TAUGHT]])
        technician = _Technician(http)
        for number, path in enumerate(frames[_TAUGHT:], _TAUGHT):
            with suppress(DataError):  # the board has no place for this kind of fault
                if number % _FAULT_EVERY == 0:
                    frame, kind = read_image(path), KINDS[number // _FAULT_EVERY % len(KINDS)]
                    image, fault = paint_fault(frame, kind, number, conveyor.board_in(frame))
                    board = technician.inspect(picture := encode_image(image, quality=95))
                    technician.label(board, fault)
                    painted += 1
                    known += [(picture, fault)] * _is_caught(board, fault)
            board = technician.inspect(path.read_bytes())
            verdicts[number] = board["verdict"]
            if board["verdict"] != "pass":
                technician.clear(board)
                typer.echo(f"frame {number}: {board['verdict']}, {technician.held} held", err=True)
        lost = sum(not _is_caught(technician.inspect(picture), fault) for picture, fault in known)

    def tally(numbers: range) -> dict[str, float]:
        some = [verdicts[number] for number in numbers]
        counts = {"boards": len(some), "failed": some.count("fail"), "errors": some.count("error")}
        return counts | {"false_rejects": round(1 - some.count("pass") / len(some), 3)}

    figures = {
        "asked_for": DEFAULT_FALSE_REJECTS,
        "first_half": tally(range(_TAUGHT, half)),
        "second_half": tally(range(half, len(frames))),
        "changes_held": technician.held,
        "faults": {"painted": painted, "caught_when_labelled": len(known), "lost": lost},
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    typer.run(main)
