"""Time to verdict, from upload to answer, on an idle station and on one that is fine-tuning.

python -m benchmarks.station_latency
"""

import argparse
import itertools
import json
import tempfile
import time
from pathlib import Path

import httpx

from agent.run import Agent
from benchmarks.station_rig import defective_boards, spread, station

SIZE_WH = (1536, 800)
ENDLESS_ROUND = {"max_steps": 100_000, "alone": {"steps": 100_000, "new_labels": 1_000_000}}


def time_boards(http: httpx.Client, files: list[bytes], count: int) -> list[float]:
    milliseconds = []
    for data in itertools.islice(itertools.cycle(files), count):
        started = time.perf_counter()
        board = http.post("/api/inspect", content=data).raise_for_status().json()
        milliseconds.append(1000 * (time.perf_counter() - started))
        if board["verdict"] == "error":
            raise SystemExit(f"a board was not inspected: {board['reason']}")
        time.sleep(0.02)
    return milliseconds


def training_step(agent: Agent) -> int:
    progress = agent.learning.status()["progress"]
    return progress["step"] if progress else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boards", type=int, default=400, help="timed in each phase")
    parser.add_argument("--threads", type=int, help="inspection.threads; unset by default")
    options = parser.parse_args()
    boards = defective_boards(12, SIZE_WH)
    files = [data for data, _ in boards]
    settings = {"learning": ENDLESS_ROUND, "inspection": {"threads": options.threads}}
    with (
        tempfile.TemporaryDirectory() as folder,
        station(Path(folder), **settings) as (agent, http),
    ):
        for data, boxes in boards:
            board = http.post("/api/inspect", content=data).json()
            label = {"base_revision": 0, "boxes": boxes.to_json(), "author": "benchmark script"}
            http.put(f"/api/boards/{board['id']}/label", json=label).raise_for_status()
        idle = spread(time_boards(http, files, options.boards))

        agent.learning.request_round()
        deadline = time.monotonic() + 120
        while not (first_step := training_step(agent)):
            if time.monotonic() > deadline:
                raise SystemExit("fine-tuning did not start")
            time.sleep(0.2)
        training = spread(time_boards(http, files, options.boards))
        steps = training_step(agent) - first_step
    if steps <= 0:
        raise SystemExit("fine-tuning did not run throughout")
    result = {
        "board_pixels": SIZE_WH,
        "idle": idle,
        "fine_tuning": training,
        "training_steps_meanwhile": steps,
        "p99_ratio": round(training["p99_ms"] / idle["p99_ms"], 2),
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
