"""One connection to the plant's broker, within the limits that the broker states."""

import ssl
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from paho.mqtt.client import MQTTv5, MQTTv311
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from agent.store.outbox import OutboxMessage
from service.broker import BrokerConfig, broker_client

_CONNECT_SECONDS = 10.0
_PUBLISH_OVERHEAD_BYTES = 10
_NO_RETAIN, _WRONG_VERSION = "Retain not supported", "Unsupported protocol version"
_IF_OLD = 'if it has no MQTT 5, set mqtt.protocol = "3.1.1"'


class PlantBrokerConfig(BrokerConfig):
    """How the plant's broker is reached."""

    protocol: Literal["5", "3.1.1"] = "5"
    """Never chosen unasked: under 3.1.1, a broker acknowledges even what its ACL throws away."""


class BrokerRefused(ConnectionError):
    """The broker answered, and will not let this client in."""


@dataclass(frozen=True)
class Terms:
    """What a client asks of a broker."""

    reason_codes: bool
    """MQTT 5, in which a broker says when it turns a message down."""
    retain: bool


class PlantConnection:
    """An MQTT connection for one thread, which must keep calling `poll`. It resends nothing."""

    def __init__(
        self, config: BrokerConfig, client_id: str, terms: Terms, will: OutboxMessage | None
    ) -> None:
        """Raises `OSError` if there is no connection."""
        self.terms = terms
        self.received: list[bytes] = []
        self._acknowledged: list[tuple[int, ReasonCode]] = []
        answers: list[tuple[ReasonCode, Any]] = []
        protocol = MQTTv5 if terms.reason_codes else MQTTv311
        self._client = client = broker_client(config, client_id, protocol)
        client.on_connect = lambda _c, _d, _f, code, offer: answers.append((code, offer))
        client.on_publish = lambda _c, _d, mid, code, _p: self._acknowledged.append((mid, code))
        client.on_message = lambda _c, _d, message: self.received.append(bytes(message.payload))
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=terms.retain)
        try:
            client.reconnect()
            deadline = time.monotonic() + _CONNECT_SECONDS
            while not answers:
                if client.loop(0.1) != MQTTErrorCode.MQTT_ERR_SUCCESS and not answers:
                    raise ConnectionResetError
                if time.monotonic() > deadline:
                    raise TimeoutError
            code, offer = answers[0]
            if code.is_failure:
                raise BrokerRefused(str(code))
        except OSError:
            self.close()
            raise
        self._retains = terms.retain and getattr(offer, "RetainAvailable", 1) == 1
        self.max_bytes: int | None = getattr(offer, "MaximumPacketSize", None)
        self.window: int = getattr(offer, "ReceiveMaximum", 10)
        """How many messages may wait for their acknowledgement."""
        self._qos: int = getattr(offer, "MaximumQoS", 1)

    @property
    def certificate_ends(self) -> int | None:
        """The Unix time at which the broker's certificate ends, if it has one."""
        connection = self._client.socket()
        if isinstance(connection, ssl.SSLSocket) and (certificate := connection.getpeercert()):
            return ssl.cert_time_to_seconds(str(certificate["notAfter"]))
        return None

    def fits(self, message: OutboxMessage) -> bool:
        """Whether it is within the limit that the broker has named."""
        size = len(message.topic.encode()) + len(message.payload.encode())
        return self.max_bytes is None or size + _PUBLISH_OVERHEAD_BYTES <= self.max_bytes

    def publish(self, message: OutboxMessage, retain: bool = False) -> int:
        """The number that its acknowledgement will carry."""
        topic, payload = message.topic, message.payload
        return self._client.publish(topic, payload, self._qos, retain and self._retains).mid

    def subscribe(self, topic: str) -> None:
        """Subscribe to a topic, whose payloads then gather in `received`."""
        self._client.subscribe(topic, qos=self._qos)

    def poll(self, seconds: float) -> list[tuple[int, ReasonCode]]:
        """The new acknowledgements. Raises `OSError` once the connection is lost."""
        lost = self._client.loop(seconds) != MQTTErrorCode.MQTT_ERR_SUCCESS
        acknowledged, self._acknowledged = self._acknowledged, []
        if not acknowledged and (lost or not self._client.is_connected()):
            raise ConnectionResetError
        return acknowledged

    def close(self) -> None:
        """Disconnect in good order, so that the broker does not publish the last will."""
        self._client.disconnect()
        if connection := self._client.socket():
            with suppress(OSError):
                connection.close()


def connect(
    config: PlantBrokerConfig, client_id: str, will: OutboxMessage | None
) -> PlantConnection:
    """Connect with retained messages, or else without. Raises `OSError` if neither works."""
    five = config.protocol == "5"
    try:
        return PlantConnection(config, client_id, Terms(five, retain=True), will)
    except BrokerRefused as refusal:
        if five and str(refusal) == _WRONG_VERSION:
            raise BrokerRefused(f"{refusal}; {_IF_OLD}") from None
        if str(refusal) != _NO_RETAIN:
            raise
    except ConnectionResetError:
        pass  # under MQTT 3.1.1, hanging up is how a broker refuses a retained will
    try:
        return PlantConnection(config, client_id, Terms(five, retain=False), will)
    except ConnectionResetError:
        if five:  # some old brokers hang up on a version that they do not know
            raise BrokerRefused(
                f"it hangs up; check the port and certificate, and {_IF_OLD}"
            ) from None
        raise
