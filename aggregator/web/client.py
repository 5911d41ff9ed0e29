"""The command line's end of the aggregator's socket. It imports nothing slow."""

import getpass
import http.client
import json
import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from federation.errors import FederationError

SOCKET = "control.sock"
USER_HEADER = "fedaoi-user"
_MAX_ADDRESS_BYTES = 100
# As long as the aggregator's watchdog allows one step of a round, which a request waits for.
_TIMEOUT_SECONDS = 300


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """A socket's address is short, so a deep folder is reached through a handle to it."""
    if len(bytes(state_dir / SOCKET)) <= _MAX_ADDRESS_BYTES:
        yield str(state_dir / SOCKET)
        return
    handle = os.open(state_dir, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{handle}/{SOCKET}"
    finally:
        os.close(handle)


class ControlClient:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    def get(self, route: str) -> Any:
        return self._call("GET", route, None)

    def post(self, route: str, **body: Any) -> Any:
        return self._call("POST", route, json.dumps(body))

    def _call(self, method: str, route: str, body: str | None) -> Any:
        headers = {"Content-Type": "application/json", USER_HEADER: quote(_user())}
        try:
            with closing(http.client.HTTPConnection("localhost")) as connection:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.settimeout(_TIMEOUT_SECONDS)
                with socket_address(self._state_dir) as address:
                    connection.sock.connect(address)
                connection.request(method, f"/api/{route}", body, headers)
                response = connection.getresponse()
                data = response.read()
        except (FileNotFoundError, ConnectionRefusedError):
            raise FederationError(f"no aggregator is running in {self._state_dir}") from None
        except PermissionError:
            raise FederationError(
                f"{self._state_dir} is another user's; run this with sudo, or as that user"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            raise FederationError(f"the aggregator did not answer: {error}") from None
        if response.status == http.client.CONFLICT:
            raise FederationError(json.loads(data)["detail"])
        if response.status == http.client.UNPROCESSABLE_ENTITY:
            raise FederationError(json.loads(data)["detail"][0]["msg"])
        if response.status >= http.client.BAD_REQUEST:
            raise FederationError(f"the aggregator failed: {response.reason}; see its log")
        return json.loads(data)


def _user() -> str:
    """The name that the history of releases gives for this user."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        return f"user {os.getuid()}"
