"""A real station with default settings, for the station's benchmarks."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import httpx
import numpy as np
from pymodbus.client import ModbusTcpClient

from agent.config import AgentConfig
from agent.outputs.modbus import Register
from agent.run import Agent, running_agent
from boards.boxes import Boxes
from boards.images import Image, encode_image, size_of
from boards.synthetic import Design, Look, render
from rig.daemon import Daemon
from rig.deployment import Deployment
from rig.mosquitto import free_port, wait_for


@contextmanager
def station(state_dir: Path, **settings: Any) -> Iterator[tuple[Agent, httpx.Client]]:
    usual = {"name": "benchmark", "state_dir": state_dir, "web": {"port": 0}}
    with (
        running_agent(AgentConfig.model_validate(usual | settings)) as agent,
        httpx.Client(base_url=agent.url, timeout=120, trust_env=False) as http,
    ):
        yield agent, http


def station_process(folder: Path, **settings: Any) -> Daemon:
    """A station with a Modbus server, as a process of its own that answers by now."""
    usual = {
        "name": "line",
        "state_dir": folder / "state",
        "web": {"port": free_port()},
        "modbus": {"port": free_port(), "allow": ["127.0.0.1"]},
    }
    daemon = Daemon(Deployment(folder, 0), "agent", usual | settings)
    daemon.http.timeout = 600
    daemon.get("/api/status")
    return daemon


def peak_mb(pid: int | str) -> int:
    """A process's peak memory. getrusage would carry the parent's peak over into a child."""
    status = Path(f"/proc/{pid}/status").read_text()
    return round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6)


def teach_at(http: httpx.Client, name: str, files: Iterable[bytes]) -> None:
    """Add good boards to a product, and wait until the line uses them."""
    for number, data in enumerate(files):
        route = f"/api/products/{name}/good-boards?file_name={number}.jpg"
        http.put(route, content=data).raise_for_status()
    wait_for(lambda: http.get(f"/api/products/{name}/teaching").json()["state"] == "taught", 900)


def upload(http: httpx.Client, data: bytes, **parameters: str) -> dict[str, Any]:
    """The board's record. An `error` ends the benchmark, since it would flatter the time."""
    board = http.post("/api/inspect", content=data, params=parameters).raise_for_status().json()
    if board["verdict"] == "error":
        raise SystemExit(f"a board was not inspected: {board['reason']}")
    return dict(board)


def read_register(plc: ModbusTcpClient, register: Register) -> int:
    return int(plc.read_holding_registers(register).registers[0])


def milliseconds_until(read: Callable[[], int], value: int) -> float:
    """How long a signal takes to get this value, as a PLC that polls it sees."""
    began = time.perf_counter()
    while read() != value:
        if time.perf_counter() > began + 60:
            raise SystemExit(f"the signal never became {value}")
        time.sleep(0.005)
    return 1000 * (time.perf_counter() - began)


def write_video(path: Path, frames: Sequence[Image], rate: int) -> None:
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), rate, size_of(frames[0]))
    for frame in frames:
        video.write(frame)
    video.release()


def defective_boards(count: int, size_wh: tuple[int, int]) -> list[tuple[bytes, Boxes]]:
    design, look = Design.random(1, size_wh), Look.random(1)
    boards = (render(design, look, seed, defects=4) for seed in range(count))
    return [(encode_image(image), boxes) for image, boxes in boards]


def spread(milliseconds: Sequence[float]) -> dict[str, float]:
    median, p99, worst = np.percentile(milliseconds, [50, 99, 100]).round(1).tolist()
    return {"count": len(milliseconds), "median_ms": median, "p99_ms": p99, "worst_ms": worst}
