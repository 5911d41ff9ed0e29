"""A real station with default settings, for the station's benchmarks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from agent.config import AgentConfig
from agent.run import Agent, running_agent
from boards.boxes import Boxes
from boards.images import Image, encode_image
from boards.synthetic import Design, Look, render
from rig.mosquitto import wait_for


@contextmanager
def station(state_dir: Path, **settings: Any) -> Iterator[tuple[Agent, httpx.Client]]:
    usual = {"name": "benchmark", "state_dir": state_dir, "web": {"port": 0}}
    with (
        running_agent(AgentConfig.model_validate(usual | settings)) as agent,
        httpx.Client(base_url=agent.url, timeout=120, trust_env=False) as http,
    ):
        yield agent, http


def teach(http: httpx.Client, name: str, pictures: list[Image]) -> None:
    for number, picture in enumerate(pictures):
        route = f"/api/products/{name}/good-boards?file_name={number}.jpg"
        http.put(route, content=encode_image(picture)).raise_for_status()
    wait_for(lambda: http.get(f"/api/products/{name}/teaching").json()["state"] == "taught", 900)


def defective_boards(count: int, size_wh: tuple[int, int]) -> list[tuple[bytes, Boxes]]:
    design, look = Design.random(1, size_wh), Look.random(1)
    boards = (render(design, look, seed, defects=4) for seed in range(count))
    return [(encode_image(image), boxes) for image, boxes in boards]


def spread(milliseconds: Sequence[float]) -> dict[str, float]:
    median, p99, worst = np.percentile(milliseconds, [50, 99, 100]).round(1).tolist()
    return {"count": len(milliseconds), "median_ms": median, "p99_ms": p99, "worst_ms": worst}
