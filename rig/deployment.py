"""Keys and configs for an aggregator and its sites, all in one folder."""

import json
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from federation.wire.keys import new_key_pair
from fileio.atomic import write_atomically


def to_toml(table: Mapping[str, Any], heading: str = "") -> str:
    tables = {key: value for key, value in table.items() if isinstance(value, Mapping)}
    lines = [f"[{heading}]"] if heading else []
    lines += [f"{k} = {json.dumps(v, default=str)}" for k, v in table.items() if k not in tables]
    lines += [to_toml(value, f"{heading}.{key}".lstrip(".")) for key, value in tables.items()]
    return "\n".join(lines) + "\n"


class Deployment:
    def __init__(self, folder: Path, port: int) -> None:
        self.folder = folder
        self.port = port
        self.state_dir = folder / "aggregator"
        (folder / "sites").mkdir(parents=True, exist_ok=True)
        self._make_keys("aggregator", folder / "aggregator.pub")

    def _make_keys(self, name: str, public_path: Path) -> None:
        if not (self.folder / f"{name}.key").exists():
            private, public = new_key_pair()
            write_atomically(self.folder / f"{name}.key", private, 0o600)
            write_atomically(public_path, public)

    def enrol(self, site: str) -> dict[str, Any]:
        """Returns the site's `[learning]` table."""
        self._make_keys(site, self.folder / "sites" / f"{site}.pub")
        return {
            "signing_key": self.folder / f"{site}.key",
            "aggregator_key": self.folder / "aggregator.pub",
            "broker": {"port": self.port},
        }

    def aggregator_settings(self, **settings: Any) -> dict[str, Any]:
        return {
            "state_dir": self.state_dir,
            "signing_key": self.folder / "aggregator.key",
            "sites_dir": self.folder / "sites",
            "broker": {"port": self.port},
            "web": {"port": 0},
            **settings,
        }

    def launch(
        self, service: str, settings: Mapping[str, Any], **options: Any
    ) -> subprocess.Popen[bytes]:
        """`fedaoi aggregator` or `fedaoi agent`, as a process of its own. `options` are Popen's."""
        config = self.folder / f"{settings.get('name', service)}.toml"
        config.write_text(to_toml(settings))
        command = [sys.executable, "-P", "-m", "fedaoi", service, "--config", str(config)]
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)


@contextmanager
def in_thread(run: Callable[[threading.Event], None]) -> Iterator[threading.Event]:
    """Yields the event that stops it."""
    stop = threading.Event()
    thread = threading.Thread(target=run, args=(stop,), daemon=True)
    thread.start()
    try:
        yield stop
    finally:
        stop.set()
        thread.join()
