"""The demo's way to a station or the aggregator: the same HTTP routes that their pages use."""

import json
import urllib.request
from http import HTTPStatus
from typing import Any
from urllib.error import HTTPError

from service.errors import ServiceError

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Conflict(ServiceError):
    """The service's state is no longer the one that the request was made for."""


class ServiceClient:
    """One of the demo's services."""

    def __init__(self, name: str, port: int) -> None:
        self.name, self.port, self.url = name, port, f"http://127.0.0.1:{port}"

    def call(self, route: str, body: Any = None, method: str = "POST") -> Any:
        """GET a route, or send it `body`: bytes as a picture, and anything else as JSON."""
        is_picture = isinstance(body, bytes)
        request = urllib.request.Request(
            self.url + route,
            body if body is None or is_picture else json.dumps(body).encode(),
            {"Content-Type": "application/octet-stream" if is_picture else "application/json"},
            method="GET" if body is None else method,
        )
        try:
            with _direct.open(request, timeout=120) as response:
                return json.loads(response.read() or "null")
        except HTTPError as error:
            kind = Conflict if error.code == HTTPStatus.CONFLICT else ServiceError
            said = error.read().decode(errors="replace")
            raise kind(f"the demo's {self.name} refused {route}: {said}") from None
        except OSError as error:
            raise ServiceError(f"the demo's {self.name} did not answer {route}: {error}") from None

    def status(self) -> Any:
        """The service's `/api/status`."""
        return self.call("/api/status")

    def answers(self) -> bool:
        """Whether the service has started."""
        try:
            self.status()
        except ServiceError:
            return False
        return True
