"""When a site sends its status to the aggregator."""

import secrets
import time

from federation.wire.endpoint import Endpoint
from federation.wire.messages import SiteStatus


class Heartbeat:
    """Sends the status at its interval, on each new connection, and within a second of a change."""

    def __init__(self, site: str) -> None:
        self._site = site
        self._instance = secrets.token_hex(8)
        self._sent: SiteStatus | None = None
        self._due_at = 0.0
        self._connections = 0

    def send_soon(self) -> None:
        """Make the next status due at once."""
        self._due_at = 0.0

    def send_if_due(self, endpoint: Endpoint, status: SiteStatus) -> None:
        now, link = time.monotonic(), endpoint.link
        about_link = {"instance": self._instance, "flapping": bool(link.flapping)}
        status = status.model_copy(update=about_link)
        early = max(0, status.heartbeat_seconds - 1) if status != self._sent else 0
        if now >= self._due_at - early or link.connections != self._connections:
            endpoint.send(self._site, status)
            self._sent, self._connections = status, link.connections
            self._due_at = now + status.heartbeat_seconds

    def sign_off(self, endpoint: Endpoint) -> None:
        """Say that the site is going offline, so that no round waits for it."""
        if self._sent:
            endpoint.send(self._site, self._sent.model_copy(update={"online": False}))
