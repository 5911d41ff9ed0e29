"""Keys and config files for the demo's services."""

from pathlib import Path
from typing import Any

import tomli_w

from fedaoi.demo.supply import SiteSupply
from federation.wire.keys import new_key_pair
from service.files import write_atomically

_HURRIED_SECONDS, _LEISURELY_SECONDS = 12, 30
"""Before the first round and between rounds, with and without a set number of rounds."""
_LENIENT_GATE = {"min_defects": 10, "class_tolerance": 0.25, "approval": "never"}
"""Hold-outs are so small here that one defect moves a class's score by a tenth, and nobody stands
by to approve."""
_LENIENT_HOLD_OUT = {"tolerance": 0.04}
"""One defect of the 30 or so that a station holds out."""


def aggregator_config(
    folder: Path,
    model: Path,
    ports: tuple[int, int],
    sites: int,
    rounds: int | None,
    steps: int,
    secure: bool = False,
) -> Path:
    """`ports` are the broker's and the page's."""
    _make_keys(folder / "aggregator.key", folder / "aggregator.pub")
    schedule = {
        "new_labels": 0,
        "every_minutes": (_HURRIED_SECONDS if rounds else _LEISURELY_SECONDS) / 60,
        "pause_seconds": 0,
        "min_sites": sites,
        "steps": steps,
        **({"stop_after": rounds} if rounds else {}),
    }
    settings = {
        "state_dir": "aggregator",
        "model": str(model),
        "signing_key": "aggregator.key",
        "sites_dir": "sites",
        "broker": {"port": ports[0]},
        "web": {"port": ports[1]},
        "rounds": schedule,
        "privacy": {"secure_aggregation": secure},
        "gate": _LENIENT_GATE,
    }
    return _write(folder / "aggregator.toml", settings)


def agent_config(
    folder: Path,
    name: str,
    model: Path,
    ports: tuple[int, int],
    supply: SiteSupply,
    secure: bool = False,
) -> Path:
    """A federated station that watches a folder. `ports` are the broker's and the page's."""
    _make_keys(folder / f"{name}.key", folder / "sites" / f"{name}.pub")
    (folder / name / "inbox").mkdir(parents=True)
    golden = {"golden": str(supply.golden.resolve())} if supply.golden else {}
    settings = {
        "name": name,
        "state_dir": f"{name}/state",
        "model": str(model),
        "source": {
            "kind": "folder",
            "path": f"{name}/inbox",
            "settle_seconds": 0.1,
            "delete_inspected": True,
        },
        "inspection": {"threads": 1, **golden},
        "labelling": {"sample_passes": 1.0},
        "storage": {"min_free_mb": 100},
        "web": {"port": ports[1]},
        "learning": {
            "signing_key": f"{name}.key",
            "aggregator_key": "aggregator.pub",
            "broker": {"port": ports[0]},
            "heartbeat_seconds": 1,
            "approval": "never",
            "int8": False,
            "privacy": {"members_dir": "sites", "require_secure_aggregation": True}
            if secure
            else {},
        },
    }
    return _write(folder / f"{name}.toml", settings)


def first_day_config(folder: Path, name: str, port: int, backbone: Path) -> Path:
    """A station outside the federation, which takes uploads and never trains."""
    settings = {
        "name": name,
        "state_dir": f"{name}/state",
        "source": {"kind": "upload"},
        "inspection": {"threads": 1, "backbone": str(backbone.absolute())},
        "storage": {"min_free_mb": 100},
        "web": {"port": port},
        "learning": {"enabled": False},
    }
    return _write(folder / f"{name}.toml", settings)


def new_fault_configs(
    folder: Path, pages: dict[str, int], broker_port: int, backbone: Path, steps: int
) -> dict[str, Path]:
    """For an aggregator whose rounds are opened by hand, and stations that take uploads.

    `pages` has the port of each by name.
    """
    configs = {}
    for name, port in pages.items():
        keys = {"signing_key": f"{name}.key", "broker": {"port": broker_port}}
        settings: dict[str, Any] = {"state_dir": name, "web": {"port": port}}
        if name == "aggregator":
            _make_keys(folder / "aggregator.key", folder / "aggregator.pub")
            rounds = {
                "new_labels": 0,
                "pause_seconds": 0,
                "min_sites": len(pages) - 1,
                "steps": steps,
            }
            settings |= keys | {"sites_dir": "sites", "rounds": rounds, "gate": _LENIENT_GATE}
        else:
            _make_keys(folder / f"{name}.key", folder / "sites" / f"{name}.pub")
            learning = {"aggregator_key": "aggregator.pub", "heartbeat_seconds": 1, "int8": False}
            learning["hold_out"] = _LENIENT_HOLD_OUT
            settings |= {
                "name": name,
                "inspection": {"threads": 1, "backbone": str(backbone.absolute())},
                "storage": {"min_free_mb": 100},
                "learning": keys | learning,
            }
        configs[name] = _write(folder / f"{name}.toml", settings)
    return configs


def _make_keys(private_path: Path, public_path: Path) -> None:
    private, public = new_key_pair()
    write_atomically(private_path, private, 0o600)
    write_atomically(public_path, public)


def _write(path: Path, settings: dict[str, Any]) -> Path:
    path.write_text(tomli_w.dumps(settings), "utf-8")
    return path
