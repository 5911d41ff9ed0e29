"""One MQTT connection, with bounded queues. It may lose messages, and the protocol allows that."""

import logging
import socket
import ssl
import sys
import threading
from collections import deque
from collections.abc import Callable, Collection
from typing import Any

from paho.mqtt import client as mqtt

from federation.wire.envelope import MAX_MESSAGE_BYTES
from federation.wire.flapping import LIKELY_CAUSE, Flapping

log = logging.getLogger(__name__)

IN_FLIGHT = 10
MAX_INBOX = 4000
MAX_OUTBOX = 5000


class Link:
    """An MQTT client whose callbacks only queue and wake, as slow work would stall keep-alives."""

    def __init__(self, client: mqtt.Client, subscription: str) -> None:
        self._client = client
        self._subscription = subscription
        self._listening = {subscription}
        self.admits: Callable[[str], bool] = lambda _: True
        """Asked with each message's topic, on paho's thread, before the message takes up room."""
        self._first_subscription: int | None = None
        self._inbox: deque[tuple[str, bytes]] = deque()
        self._sent = self._acknowledged = 0
        self.wake = threading.Event()
        self.connections = 0
        self.flapping = Flapping()
        self.problem: str | None = "not connected yet"
        """None while connected and subscribed."""
        self.certificate_ends: int | None = None
        """The Unix time at which the broker's certificate ends, as of the last connection."""
        client.suppress_exceptions = True
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_publish = self._on_publish

    def start(self) -> None:
        self._client.loop_start()

    def stop(self) -> None:
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_stop()

    @property
    def trouble(self) -> str | None:
        """What to tell people: `problem`, or that the link keeps dropping even if it is up."""
        if not self.flapping:
            return self.problem
        place = f"{self._client.host}:{self._client.port}"
        return f"the broker at {place} keeps dropping the connection. {LIKELY_CAUSE}"

    @property
    def has_room(self) -> bool:
        return self.problem is None and self._sent - self._acknowledged < 2 * IN_FLIGHT

    def send(self, topic: str, payload: bytes) -> None:
        if self.problem is None and self._sent - self._acknowledged < MAX_OUTBOX:
            self._sent += 1
            self._client.publish(topic, payload, qos=1)

    def listen_only_to(self, topics: Collection[str] | None) -> None:
        """Subscribe only to these topics until the next connection, or with None to all again."""
        wanted = {self._subscription} if topics is None else set(topics)
        if self.problem is None and wanted != self._listening:
            if added := wanted - self._listening:
                self._client.subscribe([(topic, 1) for topic in added])
            if removed := self._listening - wanted:
                self._client.unsubscribe(list(removed))
            self._listening = wanted

    def receive(self) -> list[tuple[str, bytes]]:
        return [self._inbox.popleft() for _ in range(len(self._inbox))]

    def _fail(self, cause: str) -> None:
        problem = f"the broker at {self._client.host}:{self._client.port} {cause}"
        if problem != self.problem:
            log.warning("%s", problem[0].upper() + problem[1:])
        self.problem = problem

    def _on_socket_open(self, _client: mqtt.Client, _data: Any, connection: Any) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if isinstance(connection, ssl.SSLSocket) and (certificate := connection.getpeercert()):
            self.certificate_ends = ssl.cert_time_to_seconds(str(certificate["notAfter"]))

    def _on_connect(self, client: mqtt.Client, _data: Any, _flags: Any, code: Any, _: Any) -> None:
        if code.is_failure:
            self._fail(f"refused the connection: {code}")
        else:
            self._listening = {self._subscription}
            self._first_subscription = client.subscribe(self._subscription, qos=1)[1]

    def _on_connect_fail(self, *_: Any) -> None:
        # paho calls this while handling the error, and passes it on in no other way.
        self._fail(f"cannot be reached: {sys.exception() or 'no answer'}")

    def _on_disconnect(self, *_: Any) -> None:
        if self.problem is None:
            self.flapping.note_drop()
        if "refused the connection" in (self.problem or ""):
            return
        # Under TLS 1.3 a certificate is turned down only after the handshake seems complete.
        at_once = self.problem is not None and self.certificate_ends is not None
        hint = "; it may not accept this machine's certificate" if at_once else ""
        self._fail(f"closed the connection{hint}")

    def _on_subscribe(self, _client: Any, _data: Any, packet: int, codes: Any, _: Any) -> None:
        if packet != self._first_subscription:
            return
        if codes[0].is_failure:
            self._fail(f"refused a subscription to {self._subscription}")
            return
        log.info("Connected to the broker at %s:%s", self._client.host, self._client.port)
        self.problem = None
        self.connections += 1
        self.wake.set()

    def _on_message(self, _client: Any, _data: Any, message: mqtt.MQTTMessage) -> None:
        fits = len(self._inbox) < MAX_INBOX and len(message.payload) <= MAX_MESSAGE_BYTES
        if self.admits(message.topic) and fits:
            self._inbox.append((message.topic, bytes(message.payload)))
            self.wake.set()

    def _on_publish(self, *_: Any) -> None:
        self._acknowledged += 1
        if self._sent - self._acknowledged == IN_FLIGHT:
            self.wake.set()
