"""A station and an aggregator as real processes, with Mosquitto between."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rig.daemon import Daemon
from rig.deployment import Deployment
from rig.line import specimen
from rig.mosquitto import Mosquitto, free_port, listening, wait_for
from rig.plant import LENIENT
from service.accounts import Accounts, Role

ROUNDS = {"new_labels": 0, "pause_seconds": 0, "min_sites": 1, "steps": 2, "learning_rate": 1e-4}
ROLES = ("operator", "technician", "admin")
_LABELLED_BOARDS = 12


@dataclass(frozen=True)
class Service:
    daemon: Daemon
    """Its client is signed in as an admin."""
    tokens: dict[str, str]


@dataclass(frozen=True)
class Fleet:
    folder: Path
    deployment: Deployment
    broker: Mosquitto
    station: Service
    aggregator: Service
    messages: list
    """Everything that has passed through the broker, which is the plant's as well."""

    def complete_round(self):
        """Label boards, open a round, and return its record once the line runs its release."""
        station, aggregator = self.station.daemon, self.aggregator.daemon
        for number in range(_LABELLED_BOARDS):
            self._label(specimen(2 * number + 1), f"SN-{number}")
        wait_for(lambda: any(site["samples"] for site in aggregator.get("/api/status")["sites"]))
        aggregator.http.post("/api/rounds").raise_for_status()

        def ended():
            return [each for each in aggregator.get("/api/status")["rounds"] if each["outcome"]]

        (record,) = wait_for(ended, 400)
        assert record["outcome"] == "released", record

        def is_on_the_line():
            # A new classifier may follow the round's release.
            fleet = aggregator.get("/api/status")
            seen = station.get("/api/status")["model"], fleet["sites"][0]["model"]
            return set(seen) == {fleet["releases"][0]["model"]}

        wait_for(is_on_the_line, 400)
        return record

    def _label(self, truth, serial):
        http = self.station.daemon.http
        board = http.post("/api/inspect", content=truth.data, params={"serial": serial}).json()
        boxes = [{"label": label, "xyxy": xyxy} for label, xyxy in truth.boxes]
        label = {"base_revision": board["revision"], "boxes": boxes}
        http.put(f"/api/boards/{board['id']}/label", json=label).raise_for_status()


@contextmanager
def running_fleet(folder):
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder / "broker"))
        messages = stack.enter_context(listening(broker.port))
        deployment = Deployment(folder, broker.port)
        learning = {"heartbeat_seconds": 1, "hold_out": LENIENT, "niceness": 0, "int8": False}
        station_settings = {
            "name": "line",
            "state_dir": folder / "station",
            "inspection": {"threads": 1, "runtime": "onnxruntime"},
            "storage": {"min_free_mb": 0},
            "modbus": {"port": free_port(), "allow": ["127.0.0.1"], "hold_seconds": 600},
            "mqtt": {"port": broker.port},
            "learning": deployment.enrol("line") | learning,
        }
        aggregator_settings = deployment.aggregator_settings(
            rounds=ROUNDS, gate=LENIENT | {"approval": "never"}
        )
        station, aggregator = (
            stack.enter_context(_running(deployment, name, settings))
            for name, settings in (("agent", station_settings), ("aggregator", aggregator_settings))
        )
        for service in (station, aggregator):
            service.daemon.get("/api/status")
        yield Fleet(folder, deployment, broker, station, aggregator, messages)


@contextmanager
def _running(deployment, name, settings):
    accounts = Accounts(settings["state_dir"])
    tokens = {role: accounts.add_machine(role, Role(role)) for role in ROLES}
    settings = settings | {"web": {"port": free_port(), "sign_in": True}}
    with closing(Daemon(deployment, name, settings)) as daemon:
        daemon.http.headers["Authorization"] = f"Bearer {tokens['admin']}"
        yield Service(daemon, tokens)
