"""Carries events from the station's threads to every open operator's page."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

_BACKLOG = 200


def server_sent(kind: str, content: Any) -> str:
    """One event in the wire format of server-sent events."""
    return f"event: {kind}\ndata: {json.dumps(content)}\n\n"


class EventStream:
    """Server-sent events: published from any thread, and read by any number of pages."""

    def __init__(self) -> None:
        self._listeners: set[Callable[[str | None], object]] = set()

    def publish(self, kind: str, content: Any) -> None:
        """Send an event with JSON content to every listener. Never blocks."""
        if self._listeners:
            self._send(server_sent(kind, content))

    def close(self) -> None:
        """End every listener's stream, so that the web server can stop."""
        self._send(None)

    async def listen(self) -> AsyncIterator[str]:
        """Ends when a page falls behind; the page then reconnects and fetches the present."""
        loop = asyncio.get_running_loop()
        waiting: asyncio.Queue[str | None] = asyncio.Queue(_BACKLOG)

        def take(text: str | None) -> None:
            if waiting.full():
                self._listeners.discard(listener)
            else:
                waiting.put_nowait(text)

        def listener(text: str | None) -> None:
            with suppress(RuntimeError):  # the web server has stopped
                loop.call_soon_threadsafe(take, text)

        self._listeners.add(listener)
        try:
            yield "retry: 1000\n" + server_sent("hello", {})
            while listener in self._listeners and (text := await waiting.get()):
                yield text
        finally:
            self._listeners.discard(listener)

    def _send(self, text: str | None) -> None:
        for listener in self._listeners.copy():
            listener(text)
