"""A station, an aggregator, the fleet's broker and the plant's, as real processes on loopback."""

import os
import pwd
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig.daemon import Daemon
from rig.deployment import Deployment
from rig.mosquitto import Mosquitto, free_port
from rig.relay import Relay

# What is tested here is the machinery, so rounds are short and every candidate is released.
LENIENT = {"min_defects": 1, "tolerance": 1, "class_tolerance": 1}
ROUNDS = {"new_labels": 0, "pause_seconds": 0, "min_sites": 1, "steps": 8, "learning_rate": 1e-4}


@dataclass(frozen=True)
class Plant:
    inbox: Path
    temporary: Path
    """Both services' TMPDIR."""
    state: Path
    """Holds `station` and `aggregator`."""
    agent: Daemon
    aggregator: Daemon
    broker: Mosquitto
    plant_broker: Mosquitto
    cables: Mapping[str, Relay]
    """With `relayed`: from the station and the aggregator to the broker, and to the plant's."""

    def alarms(self) -> dict[str, str]:
        return {each["name"]: each["message"] for each in self.agent.get("/api/status")["alarms"]}

    def phase(self) -> tuple[int, str]:
        """The latest round, and training, exporting, judging, releasing or idle."""
        fleet = self.aggregator.get("/api/status", rounds=1)
        latest: dict[str, Any] = next(iter(fleet["rounds"]), {"number": 0, "phase": "ended"})
        if latest["phase"] != "ended":
            return latest["number"], latest["phase"]
        arrived = all(
            site["model"] in ("", fleet["releases"][0]["model"]) for site in fleet["sites"]
        )
        return latest["number"], "idle" if arrived else "releasing"

    def is_taking_steps(self) -> bool:
        return self.agent.get("/api/model")["progress"] is not None

    def open_round(self) -> None:
        self.aggregator.get("/api/status", rounds=1)
        self.aggregator.http.post("/api/rounds").raise_for_status()

    def complete_round(self, seconds: float = 300) -> int:
        """See the open round, or else a new one, through to a new model on the line."""
        first, phase = self.phase()
        first += phase in ("idle", "releasing")
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            fleet = self.aggregator.get("/api/status", rounds=1)
            released = [each["number"] for each in fleet["rounds"] if each["release"]]
            if released and released[0] >= first:
                if self.agent.get("/api/status")["model"] == fleet["releases"][0]["model"]:
                    return int(released[0])
            elif not fleet["round_requested"] and all(r["outcome"] for r in fleet["rounds"]):
                self.open_round()
            time.sleep(0.25)
        raise TimeoutError(f"no round put a new model on the line within {seconds:.0f} seconds")


@contextmanager
def running_plant(
    folder: Path,
    *,
    state: Path | None = None,
    station: Mapping[str, Any] | None = None,
    fleet: Mapping[str, Any] | None = None,
    environment: Mapping[str, str] | None = None,
    relayed: bool = False,
) -> Iterator[Plant]:
    """`station` and `fleet` replace tables of the two configs."""
    state, inbox = state or folder, folder / "inbox"
    # Started as root, Mosquitto would become a user who cannot write here.
    user = f"user {pwd.getpwuid(os.geteuid()).pw_name}"
    inbox.mkdir(parents=True)
    (temporary := folder / "tmp").mkdir()
    environment = {**os.environ, "TMPDIR": str(temporary), **(environment or {})}
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder / "broker", user))
        # So that a result which this broker has acknowledged always reaches its subscriber.
        keeping = f"persistence true\npersistence_location {folder}/\nmax_queued_messages 0"
        plant_broker = stack.enter_context(Mosquitto(folder / "plant", f"{user}\n{keeping}"))
        ports = {"station": broker.port, "aggregator": broker.port, "plant": plant_broker.port}
        cables = {name: stack.enter_context(Relay(ports[name])) for name in ports if relayed}
        ports |= {name: cable.port for name, cable in cables.items()}
        deployment = Deployment(folder, ports["station"])
        source = {"settle_seconds": 0.1, "give_up_seconds": 1, "delete_inspected": True}
        learning = {"heartbeat_seconds": 1, "hold_out": LENIENT, "niceness": 0}
        agent_settings = {
            "name": "line",
            "state_dir": state / "station",
            "source": {"kind": "folder", "path": inbox, **source},
            "inspection": {"threads": 1},
            "storage": {"min_free_mb": 10},
            "web": {"port": free_port()},
            "mqtt": {"port": ports["plant"]},
            "learning": deployment.enrol("line") | learning,
            **(station or {}),
        }
        fleet_settings = deployment.aggregator_settings(
            state_dir=state / "aggregator",
            web={"port": free_port()},
            broker={"port": ports["aggregator"]},
            rounds=ROUNDS,
            gate=LENIENT | {"approval": "never"},
        ) | dict(fleet or {})
        agent, aggregator = (
            stack.enter_context(closing(Daemon(deployment, name, settings, environment)))
            for name, settings in (("agent", agent_settings), ("aggregator", fleet_settings))
        )
        for daemon in (agent, aggregator):
            daemon.get("/api/status")
        yield Plant(inbox, temporary, state, agent, aggregator, broker, plant_broker, cables)
