"""Results, decisions and status on the plant's broker. Delivery is at least once, in order."""

import sqlite3
import threading
import time
from collections import deque
from contextlib import closing, suppress

from pydantic import Field

from agent.board import Board
from agent.error_boundary import ErrorBoundary
from agent.labelling.decisions import Decision
from agent.outputs.mqtt_messages import StationMessages
from agent.outputs.outbox_sender import OutboxSender
from agent.outputs.output import Output, OutputConfig, OutputContext
from agent.outputs.plant_connection import (
    BrokerRefused,
    PlantBrokerConfig,
    PlantConnection,
    connect,
)
from agent.store.outbox import OutboxMessage
from federation.wire.flapping import LIKELY_CAUSE, Flapping
from service.broker import broker_client, certificate_warning
from service.errors import ServiceError

_POLL_SECONDS = 0.02
_IDLE_SECONDS = 0.5
_RECONNECT_SECONDS = 1.0, 8.0
_UNSTORED = 1000
_ALARM_AFTER_SECONDS = 30
_CERTIFICATE_CHECK_SECONDS = 60


class MqttConfig(PlantBrokerConfig, OutputConfig):
    """The `[mqtt]` table: the plant's own broker, which has nothing to do with the federation's."""

    client_id: str | None = Field(default=None, min_length=1, max_length=200)

    def id_for(self, station_name: str) -> str:
        """The client id that a station connects with."""
        return self.client_id or f"{self.prefix}-results-{station_name}"

    def open(self, context: OutputContext) -> "MqttOutput":
        return MqttOutput(self, context)


class MqttOutput(Output):
    """Empties the outbox to the broker, and keeps the station's status there."""

    def __init__(self, config: MqttConfig, context: OutputContext) -> None:
        self._config = config
        self._messages = StationMessages(config.prefix, context.station_name)
        self._client_id = config.id_for(context.station_name)
        broker_client(config, self._client_id)  # refuses a bad key or password file now
        self._outbox, self._state = context.outbox, context.state
        self._sender = OutboxSender(context.outbox)
        self._unstored: deque[OutboxMessage] = deque(maxlen=_UNSTORED)
        self._last_connected = time.monotonic()
        self._cause = ""
        self._dropping = False
        self._flapping = Flapping()
        self._certificate_problem: str | None = None
        self._broker_certificate_ends: int | None = None
        self._next_certificate_check = 0.0
        self._sending = ErrorBoundary("Sending results")
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="results", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(2)

    def publish(self, board: Board) -> None:
        # The board is not stored yet, so the outbox has no message for it.
        if board.id is None:
            self._unstored.append(self._messages.result(board))
        self._wake.set()

    def state_changed(self) -> None:
        self._wake.set()

    def alarms(self) -> dict[str, str | None]:
        problem = self._sending.problem or self._problem()
        return {"plant broker": problem, "plant certificate": self._certificate_problem}

    def outbox_message(self, board: Board, decision: Decision | None = None) -> OutboxMessage:
        return (
            self._messages.decision(board, decision) if decision else self._messages.result(board)
        )

    def _problem(self) -> str | None:
        fate = "Results are kept until it takes them"
        if time.monotonic() - self._last_connected >= _ALARM_AFTER_SECONDS:
            cause = self._cause or "cannot be reached"
        elif self._sender.refusal:
            cause = self._sender.refusal
        elif self._flapping:
            cause, fate = "keeps dropping the connection", LIKELY_CAUSE
        elif self._dropping:
            cause = "is not taking results"
        else:
            return None
        if self._dropping:
            fate = "Too many are waiting, so the oldest messages are being dropped"
        return "The plant's broker at {}:{} {}. {}.".format(*self._config.address, cause, fate)

    def _run(self) -> None:
        shortest, longest = _RECONNECT_SECONDS
        pause = 0.0
        while not self._stop.wait(pause):
            pause = min(max(shortest, 2 * pause), longest)
            with self._sending:
                self._look_around()
                if connection := self._connect():
                    pause = shortest
                    self._use(connection)
            self._unstored.clear()  # they reach the outbox once the disk takes them

    def _connect(self) -> PlantConnection | None:
        will = self._messages.status(None)
        try:
            connection = connect(self._config, self._client_id, will)
        except (OSError, UnicodeError, ServiceError) as error:
            self._cause = (
                f"refuses this station ({error})" if isinstance(error, BrokerRefused) else ""
            )
            return None
        self._cause = ""
        self._broker_certificate_ends = connection.certificate_ends
        self._next_certificate_check = 0.0
        self._sending.problem = None
        return connection

    def _use(self, connection: PlantConnection) -> None:
        with closing(connection):
            try:
                self._exchange(connection)
                self._say_goodbye(connection)
            except OSError:
                self._flapping.note_drop()
            finally:
                self._sender.connection_lost()

    def _exchange(self, connection: PlantConnection) -> None:
        status, look_at, more = None, 0.0, True
        while not self._stop.is_set():
            self._last_connected = now = time.monotonic()
            if more or self._wake.is_set() or now >= look_at:
                self._wake.clear()
                look_at, more = now + _IDLE_SECONDS, False
                while self._unstored:
                    if connection.fits(message := self._unstored.popleft()):
                        connection.publish(message)
                with suppress(sqlite3.Error):  # the disk alarm tells of this
                    more = self._sender.send(connection)
                # Results go first, in case the broker hangs up on the status.
                held_back = self._flapping and self._sender.busy
                if status != (latest := self._status(connection)) and not held_back:
                    connection.publish(status := latest, retain=True)
                self._look_around()
            for acknowledgement in connection.poll(_POLL_SECONDS):
                self._sender.acknowledge(*acknowledgement)
                more = True

    def _status(self, connection: PlantConnection) -> OutboxMessage:
        state = self._state()
        if connection.fits(whole := self._messages.status(state)):
            return whole
        brief = [alarm | {"message": ""} for alarm in state["alarms"]]
        shorter = self._messages.status(state | {"alarms": brief})
        return shorter if connection.fits(shorter) else self._messages.status({})

    def _say_goodbye(self, connection: PlantConnection) -> None:
        """The last boards' results, and then the status that a last will would have given."""
        with suppress(sqlite3.Error):
            self._sender.send(connection)
        awaited: int | None = connection.publish(self._messages.status(None), retain=True)
        deadline = time.monotonic() + 1
        while awaited and time.monotonic() < deadline:
            for mid, code in connection.poll(_POLL_SECONDS):
                self._sender.acknowledge(mid, code)
                awaited = None if mid == awaited else awaited
        with suppress(sqlite3.Error):
            self._sender.forget_delivered()

    def _look_around(self) -> None:
        with suppress(sqlite3.Error):
            self._dropping = self._outbox.is_full()
        if time.monotonic() >= self._next_certificate_check:
            self._next_certificate_check = time.monotonic() + _CERTIFICATE_CHECK_SECONDS
            warning = certificate_warning(self._config, broker_ends=self._broker_certificate_ends)
            self._certificate_problem = warning and f"Link to the plant's broker: {warning}"
