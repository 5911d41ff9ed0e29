"""Putting a machine's config folder where its systemd unit reads it."""

import grp
import os
import re
import tomllib
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from fedaoi.services import (
    AGENT_FILE,
    AGGREGATOR_FILE,
    CONFIG_HOME,
    INSTANCES,
    ServiceConfig,
    installed_configs,
    load_either,
    name_of,
    service_of,
)
from federation.wire.topics import AGGREGATOR, check_site_name
from fileio.atomic import write_atomically
from service import toml_file
from service.errors import ServiceError

CREDENTIALS = ("signing.key", "tls.key", "password")
"""The units load these for the service, so only root need read them."""
STATE_HOME = Path("/var/lib/fedaoi")


@dataclass(frozen=True)
class InstalledConfig:
    """Where a config was put, and the unit that reads it."""

    unit: str
    config: Path
    is_new: bool


def place_config(folder: Path, root: Path, group: str, instance: bool) -> InstalledConfig:
    """Copy a machine's folder into /etc/fedaoi under `root`.

    An installed config is never replaced: an old folder would bring back revoked sites' keys.
    """
    source = _config_in(folder)
    config = load_either(source)
    name, service = name_of(config), source.stem
    if service != service_of(config):
        raise ServiceError(f"{source}: holds the settings of the other service")
    unit, home, state_dir = f"fedaoi-{service}", root / CONFIG_HOME, STATE_HOME / service
    if instance:
        if service == AGGREGATOR:
            raise ServiceError("--instance is for stations; a machine has one aggregator")
        check_site_name(name)
        unit, home = f"{unit}@{name}", root / INSTANCES / name
        state_dir = STATE_HOME / INSTANCES.name / name
    target = home / source.name
    others = {path: load_either(path) for path in installed_configs(root)}
    in_place = target in others and target.samefile(source)
    if in_place:
        del others[target]
    installed_at = {name_of(other): path for path, other in others.items()}
    if installed_at.get(name) == target:
        return InstalledConfig(unit, target, is_new=False)
    if name in installed_at:
        raise ServiceError(f"{name} is installed already, at {installed_at[name]}")
    for path, other in others.items():
        if path.parent == home:
            raise ServiceError(
                f"{home} belongs to {name_of(other)}. To share a machine, install the aggregator "
                "or one station there, and each other station with --instance"
            )
    if config.state_dir not in (state_dir, STATE_HOME / service):
        raise ServiceError(f'{source}: the unit needs state_dir = "{STATE_HOME / service}"')
    ports = {other.web.port for other in others.values()} - {0}
    port = next(port for port in count(config.web.port) if port not in ports)
    text = _edited(source, config, state_dir, port)
    _copy(folder, source, text, home, root / CONFIG_HOME, _group_id(group))
    return InstalledConfig(unit, target, is_new=True)


def _config_in(folder: Path) -> Path:
    found = [folder / name for name in (AGENT_FILE, AGGREGATOR_FILE) if (folder / name).is_file()]
    if len(found) != 1:
        raise ServiceError(
            f"{folder}: should hold either {AGENT_FILE} or {AGGREGATOR_FILE}, "
            "as sites/NAME and aggregator of a provisioning do"
        )
    return found[0]


def _group_id(group: str) -> int:
    try:
        return grp.getgrnam(group).gr_gid
    except KeyError:
        raise ServiceError(f"there is no group {group}; scripts/install makes it") from None


def _edited(source: Path, config: ServiceConfig, state_dir: Path, port: int) -> str:
    """The file's own text, comments and all, with a state folder and a port of its own."""
    text = toml_file.read_text(source)
    if state_dir != config.state_dir:
        text = re.sub(r"""(?m)^(\s*state_dir\s*=\s*)(["']).*?\2""", rf'\1"{state_dir}"', text)
        if tomllib.loads(text).get("state_dir") != str(state_dir):
            raise ServiceError(f'{source}: set state_dir = "{state_dir}"')
    if port != config.web.port:
        text = re.sub(r"(?m)^(\[web\][^\[]*?^port\s*=\s*)\d+", rf"\g<1>{port}", text)
        if tomllib.loads(text).get("web", {}).get("port") != port:
            raise ServiceError(f"{source}: another service has this web.port; set it to {port}")
    return text


def _copy(folder: Path, source: Path, text: str, home: Path, top: Path, group: int) -> None:
    """Copy a machine's folder.

    The config goes last, so that a copy which was cut short is simply made again.
    """
    files = {
        home / path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path != source
    }
    files[home / source.name] = text.encode()
    folders = {parent for path in files for parent in path.parents if parent.is_relative_to(top)}
    # Empty ones too: an aggregator needs its `sites` even when none is enrolled.
    folders |= {home / path.relative_to(folder) for path in folder.rglob("*") if path.is_dir()}
    for path in sorted(folders):
        path.mkdir(parents=True, exist_ok=True)
        os.chown(path, os.geteuid(), group)
        path.chmod(0o750)
    for path, data in files.items():
        write_atomically(path, data, 0o600 if path.name in CREDENTIALS else 0o640)
        os.chown(path, -1, group)
