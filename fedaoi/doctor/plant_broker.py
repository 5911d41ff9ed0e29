"""Whether a station's results really reach the plant's broker."""

import json
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress

from agent.board import Board
from agent.config import AgentConfig
from agent.outputs.mqtt import MqttConfig
from agent.outputs.mqtt_messages import StationMessages
from agent.outputs.plant_connection import BrokerRefused, PlantConnection, connect
from agent.store.outbox import OutboxMessage
from fedaoi.doctor.broker import check_broker
from fedaoi.doctor.result import CheckResult
from fedaoi.services import database_of

CHECK = "plant broker"
_ECHO_SECONDS = 3.0
_STUCK_SECONDS = 60


def check_plant_broker(config: AgentConfig, running: bool) -> Iterator[CheckResult]:
    """Publishes one result, marked as a test, unless that could disconnect the running station."""
    broker = config.mqtt
    assert broker
    ousts = running and bool(broker.client_id or broker.username or broker.certificate)
    yield from check_broker(
        CHECK, broker, None if ousts else lambda: _send_test(broker, config.name, running)
    )
    if running and (minutes := _minutes_stuck(config)):
        found = f"A result has waited {minutes} minutes for the broker to take it"
        yield CheckResult(
            CHECK, "failed", found, "The station's `plant broker` alarm has the cause."
        )


def _send_test(broker: MqttConfig, name: str, running: bool) -> CheckResult:
    place, messages = "{}:{}".format(*broker.address), StationMessages(broker.prefix, name)
    reason = "a test by fedaoi doctor; there was no board"
    board = Board(uuid.uuid4().hex, time.time(), "error", source="fedaoi doctor", reason=reason)
    message = messages.result(board, test=True)
    try:
        connection = connect(broker, broker.id_for(name) + "-doctor" * running, will=None)
    except BrokerRefused as refusal:
        remedy = "Check username, password_file and client_id against the broker's own lists."
        return CheckResult(CHECK, "failed", f"{place} refused the connection: {refusal}", remedy)
    with closing(connection):
        if not connection.fits(message):
            found = f"{place} takes no message over {connection.max_bytes:,} bytes"
            return CheckResult(CHECK, "failed", found, "Raise its packet limit to 100 kB.")
        answer, echoed = _round_trip(connection, message)
    remedy = f"Let this user publish on {message.topic.rpartition('/')[0]}/+."
    if echoed:
        return CheckResult(CHECK, "ok", f"A test result went through {place}, and came back")
    if answer:
        return CheckResult(CHECK, "failed", f"{place} did not take a test result: {answer}", remedy)
    if connection.terms.reason_codes:
        return CheckResult(CHECK, "ok", f"{place} accepted a test result")
    found = f"A test result did not come back from {place}, whose MQTT 3.1.1 hides refusals"
    return CheckResult(
        CHECK, "warning", found, f"{remedy} To prove it, let it read that topic too."
    )


def _round_trip(connection: PlantConnection, message: OutboxMessage) -> tuple[str, bool]:
    """What the broker had against the message, if anything, and whether it came back."""
    connection.subscribe(message.topic)
    connection.publish(message)
    answer, deadline = "no answer", time.monotonic() + _ECHO_SECONDS
    while message.payload.encode() not in connection.received and time.monotonic() < deadline:
        for _, code in connection.poll(0.1):
            if code.is_failure:
                return str(code), False
            answer = ""
    return answer, message.payload.encode() in connection.received


def _minutes_stuck(config: AgentConfig) -> int:
    address = f"{database_of(config).absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        for (payload,) in database.execute("SELECT payload FROM outbox ORDER BY id LIMIT 1"):
            return max(0, int((time.time() - json.loads(payload)["time"]) // _STUCK_SECONDS))
    return 0
