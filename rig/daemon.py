"""An agent or aggregator as a real process, seen only from outside."""

import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx
import psutil

from rig.deployment import Deployment
from rig.mosquitto import wait_for


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return bool(process.status() != psutil.STATUS_ZOMBIE)
    return False


class Daemon:
    def __init__(
        self,
        deployment: Deployment,
        name: str,
        settings: dict[str, Any],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.settings = settings
        self.config = deployment.folder / f"{settings.get('name', name)}.toml"
        self.log = deployment.folder / f"{name}.log"
        url = f"http://127.0.0.1:{settings['web']['port']}"
        self.http = httpx.Client(base_url=url, timeout=60, trust_env=False)
        self._deployment = deployment
        self._environment = environment
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = self._deployment.launch(
                self.name, self.settings, stderr=log, env=self._environment
            )

    def get(self, path: str, **parameters: Any) -> Any:
        """Waits for a service that is starting, and fails for one that has ended."""

        def ask() -> httpx.Response | None:
            if self.process.poll() is not None:
                last = "".join(self.log.read_text().splitlines()[-1:])
                raise RuntimeError(f"the {self.name} ended with {self.process.returncode}: {last}")
            with suppress(httpx.TransportError):
                return self.http.get(path, params=parameters)
            return None

        return wait_for(ask, 600).raise_for_status().json()

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.settings["web"]["port"])) == 0

    def children(self) -> list[psutil.Process]:
        return list(filter(is_alive, psutil.Process(self.process.pid).children()))

    def kill(self) -> None:
        """Its children must follow of their own accord."""
        children = self.children()
        self.process.kill()
        self.process.wait()
        wait_for(lambda: not any(map(is_alive, children)), 30)

    def terminate(self) -> float:
        """Seconds from SIGTERM until it and its children were gone. It is killed after 30."""
        children, started = self.children(), time.monotonic()
        self.process.terminate()
        try:
            self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.kill()
        wait_for(lambda: not any(map(is_alive, children)), 30)
        return time.monotonic() - started

    def close(self) -> None:
        if self.process.poll() is None:
            self.kill()
        self.http.close()
