"""Run real services on synthetic boards, and keep their state for later versions to open.

.venv/bin/python -m scripts.make_released_state

Run it once for each release. It refuses to replace what an earlier run made.
"""

import hashlib
import json
import shutil
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.rig.line import running_line, specimen
from benchmarks.rig.mosquitto import wait_for
from benchmarks.rig.plant import Plant, running_plant
from service.accounts import Accounts, Role

PASSWORD = "throwaway test password"
# The services make these anew, and the large ones hold nothing.
_TRANSIENT = {"reserve", "overflow", "scratch", "service.lock", "control.sock"}
_KEPT = ("station", "aggregator", "model", "sites", "line.key", "aggregator.key", "aggregator.pub")


def _work(plant: Plant) -> None:
    http = plant.agent.http
    with running_line(plant) as line:
        settings = {"scale": 1, "thresholds": {"spur": 0.4}, "ignore": [[0, 0, 20, 20]]}
        http.put("/api/products/Mk 2", json=settings).raise_for_status()
        http.put("/api/products/Mk 2/golden", content=specimen(0).data).raise_for_status()
        http.post("/api/products/Mk 2/activate").raise_for_status()
        for _ in range(4):
            line.drop_file()
        wait_for(lambda: len(line.ledger.published) >= len(line.ledger.sent))
        for _ in range(2):
            line.label(plant.agent.get("/api/boards", verdict="fail")["boards"][0])
        plant.complete_round()
        # These results stay in the outbox. One of the boards is unreadable.
        plant.plant_broker.stop()
        for _ in range(3):
            line.upload()


def _as_served(plant: Plant) -> dict[str, Any]:
    agent = plant.agent
    boards = [agent.get(f"/api/boards/{b['id']}") for b in agent.get("/api/boards")["boards"]]
    pictures = [f"/api/boards/{b['id']}/image" for b in boards if b["has_image"]]
    pictures += [f"/api/boards/{b['id']}/golden" for b in boards if b["golden"]]
    fleet, model = plant.aggregator.get("/api/status"), agent.get("/api/model")
    return {
        "boards": boards,
        "pictures": {p: hashlib.sha256(agent.http.get(p).content).hexdigest() for p in pictures},
        "products": agent.get("/api/products"),
        "model": {key: model[key] for key in ("live", "previous", "events", "thresholds")},
        "fleet": {key: fleet[key] for key in ("rounds", "releases", "classes")},
    }


def _add_accounts(state_dir: Path) -> str:
    accounts = Accounts(state_dir)
    accounts.add_person("ana", Role.ADMIN, PASSWORD)
    return accounts.add_machine("mes", Role.TECHNICIAN)


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if Path(entry.name).name in _TRANSIENT:
        return None
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main() -> None:
    out = Path(__file__).parents[1] / "tests" / "released" / version("fedaoi")
    if out.exists():
        sys.exit(f"{out} exists, and what a release wrote must never change")
    with tempfile.TemporaryDirectory(prefix="fedaoi-") as scratch:
        folder = Path(scratch)
        tokens = {name: _add_accounts(folder / name) for name in ("station", "aggregator")}
        with running_plant(folder) as plant:
            _work(plant)
            expected = _as_served(plant) | {"password": PASSWORD, "tokens": tokens}
            for daemon in (plant.agent, plant.aggregator):
                daemon.terminate()
        shutil.copytree(folder / "aggregator/releases/2", folder / "model")
        out.mkdir(parents=True)
        # The folders hold each model several times, and the widest window stores it once.
        with tarfile.open(out / "state.tar.xz", "w:xz", preset=9) as archive:
            for name in _KEPT:
                archive.add(folder / name, name, filter=_anonymous)
        (out / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
