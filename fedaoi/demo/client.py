"""The demo's way to a station: the same HTTP routes that its pages use."""

import json
import urllib.request
from typing import Any

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class StationClient:
    """One of the demo's stations, and a script that works at it in a thread of its own."""

    def __init__(self, name: str, port: int) -> None:
        self.name, self.url = name, f"http://127.0.0.1:{port}"
        self.failure: Exception | None = None
        """What stopped the script. The demo's main thread reports it."""

    def call(self, route: str, body: Any = None, method: str = "PUT") -> Any:
        """GET a route, or send it `body`: bytes as a picture, and anything else as JSON."""
        is_picture = isinstance(body, bytes)
        request = urllib.request.Request(
            self.url + route,
            body if body is None or is_picture else json.dumps(body).encode(),
            {"Content-Type": "image/jpeg" if is_picture else "application/json"},
            method="GET" if body is None else method,
        )
        with _direct.open(request, timeout=30) as response:
            return json.loads(response.read() or "null")
