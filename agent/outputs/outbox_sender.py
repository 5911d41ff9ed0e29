"""Empties the outbox to a broker. A message leaves it only when the broker has accepted it."""

import time
from collections import Counter

from paho.mqtt.reasoncodes import ReasonCode

from agent.outputs.plant_connection import PlantConnection
from agent.store.outbox import Outbox, OutboxMessage

RETRY_SECONDS = 10.0
_IN_FLIGHT = 10
_DROPS_TO_BLAME = 3


class OutboxSender:
    """Sends the outbox's messages. Other threads than the connection's may read only `refusal`.

    A refused topic waits as a whole, which keeps its order. A message that is too large waits
    alone, or it would hold up every result behind it.
    """

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._in_flight: dict[int, tuple[int, OutboxMessage]] = {}
        self._delivered: list[int] = []
        self._last_sent = 0
        self._held_topics: set[str] = set()
        self._refused: dict[int, str] = {}
        self._drops: Counter[int] = Counter()
        self._retry_at = 0.0

    @property
    def refusal(self) -> str | None:
        """What the broker does with the oldest message that it will not take."""
        return next(iter(list(self._refused.values())), None)

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    def connection_lost(self) -> None:
        """Count a lost connection against the oldest message in flight.

        Under MQTT 3.1.1, hanging up is how a broker turns down a message that is too large.
        """
        if self._in_flight:
            number, message = next(iter(self._in_flight.values()))
            self._drops[number] += 1
            if self._drops[number] >= _DROPS_TO_BLAME:
                size = len(message.payload)
                self._refused[number] = f"hangs up on a message of {size:,} bytes"
                self._retry_at = time.monotonic() + 30 * RETRY_SECONDS
        self._in_flight.clear()
        self._held_topics.clear()
        self._last_sent = 0

    def acknowledge(self, mid: int, code: ReasonCode) -> None:
        if mid not in self._in_flight:
            return
        number, message = self._in_flight.pop(mid)
        self._drops.pop(number, None)
        if code.is_failure:
            self._held_topics.add(message.topic)
            self._refused[number] = f"refuses messages on {message.topic} ({code})"
        else:
            self._refused.pop(number, None)
            self._delivered.append(number)

    def forget_delivered(self) -> None:
        if self._delivered:
            self._outbox.remove(self._delivered)
            self._delivered.clear()

    def send(self, connection: PlantConnection) -> bool:
        """Whether more may be waiting. Raises `sqlite3.Error`."""
        self.forget_delivered()
        if self._refused and not self._in_flight and time.monotonic() >= self._retry_at:
            self._start_again()
        suspect = any(drops < _DROPS_TO_BLAME for drops in self._drops.values())
        room = (1 if suspect else min(_IN_FLIGHT, connection.window)) - len(self._in_flight)
        if room <= 0:
            return False
        newest = self._outbox.newest()
        waiting = self._outbox.after(self._last_sent, room, self._held_topics)
        for number, message in waiting:
            if not connection.fits(message):
                self._refused[number] = f"takes no message over {connection.max_bytes:,} bytes"
            elif self._drops[number] < _DROPS_TO_BLAME:
                self._in_flight[connection.publish(message)] = number, message
        self._last_sent = waiting[-1][0] if waiting else max(newest, self._last_sent)
        return bool(waiting)

    def _start_again(self) -> None:
        oldest = self._outbox.oldest()
        self._refused = {number: why for number, why in self._refused.items() if number >= oldest}
        self._drops = Counter(
            {number: _DROPS_TO_BLAME - 1 for number in self._drops if number >= oldest}
        )
        self._held_topics.clear()
        self._last_sent, self._retry_at = 0, time.monotonic() + RETRY_SECONDS
