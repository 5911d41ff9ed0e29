"""Keys and config files for the demo's services."""

from pathlib import Path
from typing import Any

import tomli_w

from federation.wire.keys import new_key_pair
from fileio.atomic import write_atomically

_LENIENT_GATE = {"min_defects": 10, "class_tolerance": 0.25, "approval": "never"}
"""For training. Hold-outs are so small here that one defect moves a class's score by a tenth, and
nobody stands by to approve."""


def aggregator_config(
    folder: Path, model: Path, ports: tuple[int, int], sites: int, steps: int | None, secure: bool
) -> Path:
    """The aggregator's config. It opens no round by itself, since the demo opens them.

    With `steps` None, no round can open.
    """
    _make_keys(folder / "aggregator.key", folder / "aggregator.pub")
    # Accepting a name asks for a round of training. Requiring one site too many prevents it.
    rounds = {"min_sites": sites, "steps": steps} if steps else {"min_sites": sites + 1}
    settings = {
        "state_dir": "aggregator",
        "model": str(model),
        "signing_key": "aggregator.key",
        "sites_dir": "sites",
        "broker": {"port": ports[0]},
        "web": {"port": ports[1]},
        "rounds": {"new_labels": 0, "change_network": False, **rounds},
        "privacy": {"secure_aggregation": secure},
        "gate": _LENIENT_GATE if steps else {},
    }
    return _write(folder / "aggregator.toml", settings)


def agent_config(
    folder: Path, name: str, model: Path, ports: tuple[int, int], golden: Path | None, secure: bool
) -> Path:
    """A federated station that takes uploads. `ports` are the broker's and the page's."""
    _make_keys(folder / f"{name}.key", folder / "sites" / f"{name}.pub")
    # A site that requires secure aggregation would otherwise keep its sums, and the name with them.
    privacy = {"members_dir": "sites", "require_secure_aggregation": True, "share_sums": True}
    settings = {
        "name": name,
        "state_dir": f"{name}/state",
        "model": str(model),
        "inspection": {"threads": 1, **({"golden": str(golden.resolve())} if golden else {})},
        "labelling": {"sample_passes": 1.0},
        "storage": {"min_free_mb": 100},
        "web": {"port": ports[1]},
        "learning": {
            "signing_key": f"{name}.key",
            "aggregator_key": "aggregator.pub",
            "broker": {"port": ports[0]},
            "heartbeat_seconds": 1,
            "int8": False,
            "privacy": privacy if secure else {},
        },
    }
    return _write(folder / f"{name}.toml", settings)


def _make_keys(private_path: Path, public_path: Path) -> None:
    private, public = new_key_pair()
    write_atomically(private_path, private, 0o600)
    write_atomically(public_path, public)


def _write(path: Path, settings: dict[str, Any]) -> Path:
    path.write_text(tomli_w.dumps(settings), "utf-8")
    return path
