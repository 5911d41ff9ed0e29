"""A real station in this process, and boards to feed it."""

import itertools
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import httpx

from agent.board import Board
from agent.config import AgentConfig
from agent.outputs.modbus import ModbusOutput
from agent.outputs.opcua.server import OpcUaOutput
from agent.run import running_agent
from agent.station import Station
from boards.boxes import Boxes
from boards.images import encode_image
from boards.samples import STARTER_CLASSES
from boards.synthetic import Design, Look, render

SIZE_WH = (480, 360)
_serials = itertools.count()


@cache
def board_image(seed=0, defects=0):
    return render(Design.random(3, SIZE_WH), Look.random(0, "deep green"), seed, defects)[0]


def board_file(seed=0, defects=0, suffix=".jpg"):
    return encode_image(board_image(seed, defects), suffix)


def defective(seed=0):
    """With so many defects that any working model fails it."""
    return board_file(seed, defects=6)


def record(verdict="pass", calls=(), **fields):
    """A board record made without inspecting. `calls` are (label, x, y)."""
    defects = Boxes.of(
        [[x, y, x + 20, y + 20] for _, x, y in calls],
        [label for label, _, _ in calls],
        [0.9] * len(calls),
    )
    usual = {"time": time.time(), "product": "default", "model": "m1", "width": 480, "height": 360}
    return Board(uid=uuid.uuid4().hex, verdict=verdict, defects=defects, **usual | fields)


def stored(store, verdict="pass", calls=(), **fields):
    """A record with an image, as the station would have stored it."""
    name = uuid.uuid4().hex
    image = store.images.add(name, board_file())
    return store.boards.add(record(verdict, calls, image=image, image_hash=name, **fields))


def station_config(folder, **settings):
    usual = {
        "name": "line-1",
        "state_dir": folder / "state",
        "web": {"port": 0},
        "inspection": {"threads": 1, "runtime": "onnxruntime"},
        "labelling": {"sample_passes": 0},
        "storage": {"min_free_mb": 0},
        "learning": {"enabled": False},
    }
    return AgentConfig.model_validate(usual | settings)


@dataclass
class Running:
    station: Station
    url: str
    http: httpx.Client
    blinded: bool = False

    @property
    def modbus_port(self):
        return next(one.port for one in self.station.outputs if isinstance(one, ModbusOutput))

    @property
    def opcua_port(self):
        return next(one.port for one in self.station.outputs if isinstance(one, OpcUaOutput))

    def send(self, method, path, body=None, **parameters):
        """Bytes go as they are, and anything else as JSON."""
        given = {"content" if isinstance(body, bytes) else "json": body}
        reply = self.http.request(method, path, params=parameters, **given)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def refusal(self, method, path, body=None, **parameters):
        given = {"content" if isinstance(body, bytes) else "json": body}
        reply = self.http.request(method, path, params=parameters, **given)
        assert reply.is_client_error, reply.text
        return reply.json()["detail"]

    def get(self, path, **parameters):
        return self.http.get(path, params=parameters).raise_for_status().json()

    def inspect(self, data, **parameters):
        parameters.setdefault("serial", f"SN-{next(_serials):05}")
        reply = self.http.post("/api/inspect", content=data, params=parameters)
        return reply.raise_for_status().json()

    def label(self, board, boxes=(), **more):
        body = {"base_revision": board["revision"], "boxes": list(boxes), **more}
        return self.http.put(f"/api/boards/{board['id']}/label", json=body)

    def pass_everything(self):
        thresholds = dict.fromkeys(STARTER_CLASSES, 0.99999)
        self.blinded = True
        self.http.put("/api/products/default", json={"thresholds": thresholds}).raise_for_status()

    def alarms(self):
        """But for the one that `pass_everything` raises."""
        alarms = {alarm["name"]: alarm["message"] for alarm in self.get("/api/status")["alarms"]}
        return {
            name: text for name, text in alarms.items() if name != "settings" or not self.blinded
        }

    def boards(self, **parameters):
        """Oldest first."""
        return self.get("/api/boards", limit=1000, **parameters)["boards"][::-1]


@contextmanager
def connected(agent):
    with httpx.Client(base_url=agent.url, timeout=60, trust_env=False) as http:
        yield Running(agent.station, agent.url, http)


@contextmanager
def running_station(folder, **settings):
    with running_agent(station_config(folder, **settings)) as agent, connected(agent) as running:
        yield running
