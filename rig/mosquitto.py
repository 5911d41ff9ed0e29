"""A real Mosquitto on a free loopback port."""

import os
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self, TypeVar

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

Value = TypeVar("Value")


def wait_for(condition: Callable[[], Value | None], seconds: float = 120) -> Value:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition was still false after {seconds} seconds")
        time.sleep(0.05)
    return value


def find_mosquitto() -> str | None:
    return shutil.which("mosquitto", path=os.environ.get("PATH", "") + ":/usr/sbin")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Mosquitto:
    def __init__(self, folder: Path, settings: str = "") -> None:
        self.port = free_port()
        self._config = folder / "mosquitto.conf"
        folder.mkdir(parents=True, exist_ok=True)
        self._config.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
            f"log_dest none\n{settings}\n"
        )

    def start(self) -> None:
        program = find_mosquitto()
        if program is None:
            raise RuntimeError("Mosquitto is not installed: sudo apt-get install mosquitto")
        with self._config.with_suffix(".log").open("ab") as log:
            self._process = subprocess.Popen([program, "-c", self._config], stderr=log)
        wait_for(self._is_listening, 30)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def pid(self) -> int:
        return self._process.pid

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


@contextmanager
def listening(port: int, topic: str = "#", client_id: str = "") -> Iterator[list[MQTTMessage]]:
    """Subscribe to a broker, and yield a list that grows by each message."""
    messages: list[MQTTMessage] = []
    subscribed = threading.Event()
    client = Client(CallbackAPIVersion.VERSION2, client_id)

    def subscribe(*_: object) -> None:
        # At the highest QoS, each message arrives with the QoS that it was sent with.
        client.subscribe(topic, qos=2)

    client.on_connect = subscribe
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _client, _data, message: messages.append(message)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        wait_for(subscribed.is_set)
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()
