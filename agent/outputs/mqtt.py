"""Results, decisions and status on the plant's broker. Delivery is at least once, in order."""

import json
import sqlite3
import ssl
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTMessageInfo
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from agent.inspection.board import Board
from agent.outputs.output import Output, OutputConfig, OutputContext
from agent.store.labels import Label
from agent.store.outbox import Message
from service.broker import BrokerConfig, broker_client, certificate_warning

FORMAT_VERSION = 1
_IN_FLIGHT = 10
_ALARM_AFTER_SECONDS = 30
_CERTIFICATE_CHECK_SECONDS = 60
_RESULT_FIELDS = (
    *("uid", "time", "serial", "product", "source", "verdict", "rejected", "shadow", "reason"),
    *("defects", "model", "thresholds", "golden", "milliseconds", "reference"),
)


class MqttConfig(BrokerConfig, OutputConfig):
    """The `[mqtt]` table: the plant's own broker, which has nothing to do with the federation's."""

    def open(self, context: OutputContext) -> "MqttOutput":
        return MqttOutput(self, context)


class MqttOutput(Output):
    """Empties the outbox to the broker, and keeps the station's status there."""

    def __init__(self, config: MqttConfig, context: OutputContext) -> None:
        self._config = config
        self._name = context.station_name
        self._outbox = context.outbox
        self._status = context.state
        self._published_status: Message | None = None
        self._in_flight: deque[tuple[int, MQTTMessageInfo]] = deque()
        self._last_sent = 0
        self._last_connected = time.monotonic()
        self._refusal = ""
        self._dropping = False
        self._certificate_problem: str | None = None
        self._broker_certificate_ends: int | None = None
        self._next_certificate_check = 0.0
        self._wake = threading.Event()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="results", daemon=True)
        self._client = broker_client(config, f"{config.prefix}-results-{self._name}")
        self._offline = self._message("status", {"online": False})
        self._client.will_set(self._offline.topic, self._offline.payload, qos=1, retain=True)
        self._client.on_connect = self._on_connect
        self._client.on_publish = self._on_publish

    def start(self) -> None:
        self._client.loop_start()
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(1)
        if self._client.is_connected():
            with suppress(RuntimeError, ValueError):  # the connection went just now
                self._publish(self._offline, retain=True).wait_for_publish(1)
            with suppress(sqlite3.Error):
                self._forget_delivered()
        self._client.disconnect()

    def publish(self, board: Board) -> None:
        if board.id is None and self._client.is_connected():  # the outbox lacks it so far
            self._publish(self._result(board))
        self._wake.set()

    def state_changed(self) -> None:
        self._wake.set()

    def alarms(self) -> dict[str, str | None]:
        return {"plant broker": self._problem(), "plant certificate": self._certificate_problem}

    def outbox_message(self, board: Board, label: Label | None = None) -> Message:
        return self._decision(board, label) if label else self._result(board)

    def _problem(self) -> str | None:
        away = time.monotonic() - self._last_connected >= _ALARM_AFTER_SECONDS
        if not (away or self._dropping):
            return None
        host, port = self._config.address
        cause = (self._refusal or "cannot be reached") if away else "is not taking results"
        fate = "Results are kept until it is back"
        if self._dropping:
            fate = "Too many are waiting, so the oldest messages are being dropped"
        return f"The plant's broker at {host}:{port} {cause}. {fate}."

    def _result(self, board: Board) -> Message:
        described = board.to_json()
        return self._message("result", {key: described[key] for key in _RESULT_FIELDS})

    def _decision(self, board: Board, label: Label) -> Message:
        content = {
            "uid": board.uid,
            "time": label.time,
            "serial": board.serial,
            "product": board.product,
            "verdict": board.verdict,
            "decision": "fail" if len(label.boxes) else "pass",
            "defects": label.boxes.to_json(),
            "author": label.author,
            "note": label.note,
            "correction": board.revision > 0,
        }
        return self._message("decision", content)

    def _message(self, kind: str, content: dict[str, Any]) -> Message:
        payload = {"format_version": FORMAT_VERSION, "station": self._name, **content}
        return Message(f"{self._config.prefix}/{self._name}/{kind}", json.dumps(payload))

    def _publish(self, message: Message, retain: bool = False) -> MQTTMessageInfo:
        return self._client.publish(message.topic, message.payload, qos=1, retain=retain)

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _: Any
    ) -> None:
        self._refusal = f"refuses this station ({reason})" if reason.is_failure else ""
        connection = client.socket()
        if isinstance(connection, ssl.SSLSocket) and (certificate := connection.getpeercert()):
            self._broker_certificate_ends = ssl.cert_time_to_seconds(str(certificate["notAfter"]))
            self._next_certificate_check = 0.0
        self._published_status = None  # the broker may have published the last will meanwhile
        self._wake.set()

    def _on_publish(self, *_: Any) -> None:
        self._wake.set()

    def _run(self) -> None:
        while not self._stopping:
            self._wake.wait(0.05 if self._in_flight else 0.5)
            self._wake.clear()
            if self._client.is_connected():
                self._last_connected = time.monotonic()
                self._send_status()
                with suppress(sqlite3.Error):  # the disk alarm tells of this
                    self._send_outbox()
            with suppress(sqlite3.Error):
                self._dropping = self._outbox.is_full()
            self._check_certificates()

    def _check_certificates(self) -> None:
        if time.monotonic() >= self._next_certificate_check:
            self._next_certificate_check = time.monotonic() + _CERTIFICATE_CHECK_SECONDS
            warning = certificate_warning(self._config, broker_ends=self._broker_certificate_ends)
            self._certificate_problem = warning and f"Link to the plant's broker: {warning}"

    def _send_status(self) -> None:
        message = self._message("status", {"online": True, **self._status()})
        if message != self._published_status:
            self._published_status = message
            self._publish(message, retain=True)

    def _send_outbox(self) -> None:
        self._forget_delivered()
        for number, message in self._outbox.after(
            self._last_sent, _IN_FLIGHT - len(self._in_flight)
        ):
            info = self._publish(message)
            if info.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
                return
            # paho keeps the message from here on, and sends it again after a reconnection.
            info.rc = MQTTErrorCode.MQTT_ERR_SUCCESS
            self._in_flight.append((number, info))
            self._last_sent = number

    def _forget_delivered(self) -> None:
        delivered = 0
        while self._in_flight and self._in_flight[0][1].is_published():
            delivered, _ = self._in_flight.popleft()
        if delivered:
            self._outbox.remove_through(delivered)
