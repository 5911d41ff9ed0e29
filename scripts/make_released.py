"""Record a release for later versions: the state that its services store, and all that it offers.

.venv/bin/python -m scripts.make_released

Run it once for each release. It refuses to replace what an earlier run made.
"""

import hashlib
import json
import lzma
import shutil
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from agent.learning.config import PrivacyConfig
from agent.learning.privacy_budget import PrivacyBudget
from export.folder import export_folder
from fedaoi.backup.making import back_up
from fedaoi.provision.own_keys import make_request
from fedaoi.services import load_either
from models.backbone.weights import FOLDER_VARIABLE, WEIGHTS_FILE, fetch_backbone
from models.folder import STARTER, ModelFolder
from models.framing import ONE_PASS
from rig.plant import Plant, running_plant
from scripts.released_work import LOT, work
from service.accounts import Accounts, Role
from tests.released.surface import commands, plc, python, services, settings
from tests.support.python import manuals_program

PASSWORD = "throwaway test password"
# The services make these anew, and the large ones hold nothing.
_TRANSIENT = {"reserve", "overflow", "scratch", "service.lock", "control.sock"}
_KEPT = ("station", "aggregator", "model", "sites", "line.key", "aggregator.key", "aggregator.pub")
_FILES = "files"
_ROUTES = (
    "/api/changes",
    "/api/names",
    f"/api/record?lot={LOT}",
    "/api/products/panel/parts",
    "/api/products/Mk 2/proof",
    "/api/products/Mk 2/qualification",
)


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
        "fleet": {key: fleet[key] for key in ("rounds", "releases", "classes", "proposals")},
        "routes": {route: agent.http.get(route).raise_for_status().json() for route in _ROUTES},
    }


def _write_files(plant: Plant, folder: Path) -> dict[str, Any]:
    """The formats that users carry about, or that these two services do not write."""
    folder.mkdir()
    product = plant.agent.http.get("/api/products/panel/file").raise_for_status()
    (folder / "panel.fedaoi-product").write_bytes(product.content)
    back_up(load_either(plant.agent.config), folder / "station.backup", labelled_only=True)
    make_request("rival", folder / "rival", with_password=True)
    budget = PrivacyBudget(PrivacyConfig(epsilon=8), folder)
    budget.spend()
    starter = ModelFolder.open(STARTER)
    kept = starter.manifest.model_dump(include={"architecture", "classes", "scale", "thresholds"})
    export_folder(starter.load_weights(), folder / "one-pass-model", framing=ONE_PASS, **kept)
    return {"privacy_budget": budget.report()}


def _pruned_backbone(folder: Path) -> Path:
    """References and classifiers hold their backbone, which is 13 MB if it is whole."""
    tensors = load_file(fetch_backbone())
    for kernel in (tensor for tensor in tensors.values() if tensor.ndim == 4):
        kernel[np.abs(kernel) < np.quantile(np.abs(kernel), 0.98)] = 0
    folder.mkdir()
    save_file(tensors, folder / WEIGHTS_FILE)
    return folder


def _add_accounts(state_dir: Path) -> str:
    accounts = Accounts(state_dir)
    accounts.add_person("ana", Role.ADMIN, PASSWORD)
    return accounts.add_machine("mes", Role.TECHNICIAN)


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if Path(entry.name).name in _TRANSIENT:
        return None
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def _keep_state(out: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="fedaoi-") as scratch:
        folder = Path(scratch)
        tokens = {name: _add_accounts(folder / name) for name in ("station", "aggregator")}
        environment = {FOLDER_VARIABLE: str(_pruned_backbone(folder / "backbone"))}
        with running_plant(folder, environment=environment) as plant:
            work(plant)
            expected = _as_served(plant) | {"password": PASSWORD, "tokens": tokens}
            expected |= _write_files(plant, folder / _FILES)
            for daemon in (plant.agent, plant.aggregator):
                daemon.terminate()
        newest = expected["fleet"]["releases"][0]["sequence"]
        shutil.copytree(folder / "aggregator/releases" / str(newest), folder / "model")
        # The folders hold each model and reference several times, and a wide window stores it once.
        wide = [{"id": lzma.FILTER_LZMA2, "dict_size": 128 << 20}]
        with (
            lzma.open(out / "state.tar.xz", "w", filters=wide) as packed,
            tarfile.open(fileobj=packed, mode="w") as archive,
        ):
            for name in (*_KEPT, _FILES):
                archive.add(folder / name, name, filter=_anonymous)
        (out / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


def _pin_surface(out: Path) -> None:
    modules = {"commands": commands, "settings": settings, "plc": plc, "python": python}
    parts = {name: module.describe() for name, module in modules.items()}
    with tempfile.TemporaryDirectory(prefix="fedaoi-") as scratch:
        parts |= services.describe(Path(scratch))
    for part, facts in parts.items():
        lines = (f"{json.dumps(name)}: {json.dumps(fact)}" for name, fact in sorted(facts.items()))
        (out / f"{part}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    (out / "manual.py.txt").write_text(manuals_program())


def main() -> None:
    out = Path(__file__).parents[1] / "tests" / "released" / version("fedaoi")
    if out.exists():
        sys.exit(f"{out} exists, and what a release wrote must never change")
    # A run that fails leaves no half of a release behind.
    with tempfile.TemporaryDirectory(prefix="fedaoi-") as scratch:
        _keep_state(Path(scratch))
        _pin_surface(Path(scratch))
        shutil.copytree(scratch, out)


if __name__ == "__main__":
    main()
