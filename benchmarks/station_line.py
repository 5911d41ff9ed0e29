"""How long the line waits behind a full folder or a locked database, and what uploads take.

python -m benchmarks.station_line
"""

import json
import sqlite3
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import httpx
import numpy as np
from pymodbus.client import ModbusTcpClient

from agent.outputs.modbus import Register
from benchmarks.station_rig import defective_boards, spread
from boards.images import decode_image, encode_image
from rig.daemon import Daemon
from rig.deployment import Deployment
from rig.mosquitto import free_port, wait_for

OLD_FILES = 100_000
LARGE_WH = 12_000, 9_900


def _station(folder: Path, **settings: Any) -> Daemon:
    usual = {
        "name": "line",
        "state_dir": folder / "state",
        "web": {"port": free_port()},
        "learning": {"enabled": False},
        "modbus": {"port": free_port(), "allow": ["127.0.0.1"]},
    }
    daemon = Daemon(Deployment(folder, 0), "agent", usual | settings, {})
    daemon.get("/api/status")
    return daemon


def _read(plc: ModbusTcpClient, register: Register) -> int:
    return int(plc.read_holding_registers(register).registers[0])


def _milliseconds_until(plc: ModbusTcpClient, register: Register, value: int) -> float:
    began = time.perf_counter()
    while _read(plc, register) != value:
        if time.perf_counter() > began + 60:
            raise SystemExit(f"{register.name} never became {value}")
        time.sleep(0.005)
    return 1000 * (time.perf_counter() - began)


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
        wait_for(lambda: _read(plc, Register.READY))
        waits = []
        for number in range(1, 21):
            (inbox / f"new-{number}.jpg").write_bytes(board)
            waits.append(_milliseconds_until(plc, Register.RESULT_ID, number))
            time.sleep(0.13 * (number % 4))
    return spread(waits)


def with_a_locked_database(folder: Path, board: bytes) -> dict[str, Any]:
    frame, path = decode_image(board, "board"), folder / "camera.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 25, frame.shape[1::-1])
    for _ in range(25 * 30):
        video.write(frame)
    video.release()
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

        def upload(_: int) -> httpx.Response:
            return daemon.http.post("/api/inspect", content=data, timeout=300).raise_for_status()

        for count in (0, 1, 4):
            if any(reply.json()["verdict"] == "error" for reply in pool.map(upload, range(count))):
                raise SystemExit("a large picture was not inspected")
            status = Path(f"/proc/{daemon.process.pid}/status").read_text()
            peaks[f"peak_mb_of_{count}"] = round(int(status.split("VmHWM:")[1].split()[0]) / 977)
    return {"pixels_mb": round(picture.size / 1e6), "file_mb": round(len(data) / 1e6), **peaks}


def main() -> None:
    ((board, _),) = defective_boards(1, (640, 480))
    for measure in (behind_old_files, with_a_locked_database, large_uploads):
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps({measure.__name__: measure(Path(folder), board)}), flush=True)


if __name__ == "__main__":
    main()
