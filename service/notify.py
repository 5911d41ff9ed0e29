"""Readiness and watchdog messages for systemd. They do nothing when run by hand."""

import logging
import os
import socket

log = logging.getLogger(__name__)


class Notifier:
    """The sd_notify protocol."""

    def __init__(self) -> None:
        # Taken out of the environment, so that child processes cannot speak for the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def ready(self, status: str = "Running") -> None:
        """Say that start-up is complete."""
        self._send(f"READY=1\nSTATUS={status}")

    def alive(self) -> None:
        """Reset the watchdog's timer."""
        self._send("WATCHDOG=1")

    def stopping(self) -> None:
        """Say that shutdown has begun."""
        self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(1)
                channel.sendto(message.encode(), self._address)
        except OSError as error:
            log.warning("Cannot notify systemd: %s", error)
