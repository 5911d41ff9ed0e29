"""How long the line waits behind a full folder or a locked database, and what uploads take.

python -m benchmarks.station_line
"""

import json
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pymodbus.client import ModbusTcpClient

from agent.outputs.modbus import Register
from benchmarks.station_rig import (
    defective_boards,
    milliseconds_until,
    peak_mb,
    read_register,
    spread,
    station_process,
    upload,
    write_video,
)
from boards.images import decode_image, encode_image
from rig.mosquitto import wait_for

OLD_FILES = 100_000
LARGE_WH = 12_000, 9_900


_station = partial(station_process, learning={"enabled": False})


def _milliseconds_until(plc: ModbusTcpClient, register: Register, value: int) -> float:
    return milliseconds_until(partial(read_register, plc, register), value)


def behind_old_files(folder: Path, board: bytes) -> dict[str, Any]:
    """None of the old files is inspected yet, so the station is at work on them throughout."""
    (inbox := folder / "inbox").mkdir()
    for number in range(OLD_FILES):
        if number % 50_000 == 0:  # a file can have only so many links
            (original := folder / f"{number}.jpg").write_bytes(board)
        (inbox / f"{number}.jpg").hardlink_to(original)
    with (
        closing(_station(folder, source={"kind": "folder", "path": inbox})) as daemon,
        ModbusTcpClient("127.0.0.1", port=daemon.settings["modbus"]["port"]) as plc,
    ):
        wait_for(lambda: read_register(plc, Register.READY))
        waits = []
        for number in range(1, 21):
            (inbox / f"new-{number}.jpg").write_bytes(board)
            waits.append(_milliseconds_until(plc, Register.RESULT_ID, number))
            time.sleep(0.13 * (number % 4))
    return spread(waits)


def with_a_locked_database(folder: Path, board: bytes) -> dict[str, Any]:
    write_video(path := folder / "camera.avi", [decode_image(board, "board")] * 25 * 30, 25)
    source = {"kind": "video", "path": path, "trigger": "request"}
    with (
        closing(_station(folder, source=source)) as daemon,
        ModbusTcpClient("127.0.0.1", port=daemon.settings["modbus"]["port"]) as plc,
    ):
        with closing(sqlite3.connect(folder / "state/station.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            waits = []
            for number in range(1, 22):
                plc.write_register(Register.TRIGGER, number)
                waits.append(_milliseconds_until(plc, Register.ANSWERED_TRIGGER, number))
                time.sleep(0.4)
        wait_for(lambda: len(daemon.get("/api/boards")["boards"]) == len(waits))
    return spread(waits)


def large_uploads(folder: Path, board: bytes) -> dict[str, Any]:
    copies = LARGE_WH[1] // 480 + 1, LARGE_WH[0] // 640 + 1, 1
    picture = np.tile(decode_image(board, "board") & 0xF0, copies)[: LARGE_WH[1], : LARGE_WH[0]]
    data, peaks = encode_image(picture, ".png"), {}
    with closing(_station(folder)) as daemon, ThreadPoolExecutor(4) as pool:
        for count in (0, 1, 4):
            list(pool.map(partial(upload, daemon.http), [data] * count))
            peaks[f"peak_mb_of_{count}"] = peak_mb(daemon.process.pid)
    return {"pixels_mb": round(picture.size / 1e6), "file_mb": round(len(data) / 1e6), **peaks}


def main() -> None:
    ((board, _),) = defective_boards(1, (640, 480))
    for measure in (behind_old_files, with_a_locked_database, large_uploads):
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps({measure.__name__: measure(Path(folder), board)}), flush=True)


if __name__ == "__main__":
    main()
