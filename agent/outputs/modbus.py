"""A Modbus TCP server for the line's PLC.

Every register rests at "reject". Only a pass, for the board that the PLC asked about and
only for a short while, says anything else, so a dead or late station rejects.
"""

import asyncio
import ipaddress
import logging
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from agent.config import ModbusConfig
from agent.inspection.board import Board
from service.server import listen

log = logging.getLogger(__name__)

SERIAL_REGISTERS = 16
VERDICT_CODES = {"pass": 1, "fail": 2, "error": 3}
_READ_FUNCTIONS = (3, 4)
_WRITE_FUNCTIONS = (6, 16, 23)


class Register(IntEnum):
    TRIGGER = 0
    SERIAL = 1
    HEARTBEAT = 100
    READY = 101
    RESULT_ID = 102
    ANSWERED_TRIGGER = 103
    ACCEPT = 104
    VERDICT = 105
    DEFECTS = 106
    SHADOW = 107
    ALARMS = 108


@dataclass(frozen=True)
class _Result:
    trigger: int = 0
    accept_until: float = 0.0
    verdict: int = 0
    defects: int = 0


class ModbusOutput:
    """`on_trigger(serial, ticket)` is None where boards are not inspected on request.

    A PLC may use a trigger number again, so each request gets a ticket, which never repeats.
    """

    def __init__(
        self, config: ModbusConfig, shadow: bool, on_trigger: Callable[[str, int], object] | None
    ) -> None:
        self._config = config
        self._shadow = shadow
        self._on_trigger = on_trigger
        self._lock = threading.Lock()
        self._result = _Result()
        self._result_id = self._heartbeat = self._alarms = 0
        self._ticket = self._unanswered = 0
        self._ready_until = 0.0
        self._refused: set[str] = set()
        self._socket = listen(config.host, config.port, "modbus")
        self.port: int = self._socket.getsockname()[1]
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="modbus", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(1)
        self._socket.close()

    def beat(self, ready: bool, alarms: int) -> None:
        """Called by the inspection loop alone, so that the heartbeat stops when it does."""
        self._heartbeat = (self._heartbeat + 1) % 65536
        self._ready_until = time.monotonic() + 5 if ready else 0.0
        self._alarms = alarms

    def signal(self, board: Board, ticket: int) -> None:
        with self._lock:
            # A late answer, or another caller's board, must not be taken for the one asked about.
            if ticket != (self._ticket if self._unanswered else 0):
                return
            trigger, self._unanswered = self._unanswered, 0
            until = 0.0 if board.rejected else time.monotonic() + self._config.hold_seconds
            code = VERDICT_CODES[board.verdict]
            self._result = _Result(trigger, until, code, min(len(board.defects), 65535))
            self._result_id = self._result_id % 65535 + 1

    def allows(self, address: str) -> bool:
        peer = ipaddress.ip_address(address)
        allowed = any(peer in network for network in self._config.allow)
        if not allowed and address not in self._refused and len(self._refused) < 100:
            self._refused.add(address)
            log.warning("Refused a Modbus connection from %s, which modbus.allow lacks", address)
        return allowed

    async def _access(
        self,
        function: int,
        _first: int,
        address: int,
        count: int,
        registers: list[int],
        written: list[int] | list[bool] | None,
    ) -> ExcCodes | None:
        if function not in _READ_FUNCTIONS + _WRITE_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        if written is None:
            for register, value in self._outputs().items():
                registers[register] = value
            return None
        number = int(written[0])
        rising = address == Register.TRIGGER and number not in (0, registers[Register.TRIGGER])
        if rising and self._on_trigger is None:
            return ExcCodes.ILLEGAL_VALUE
        registers[address : address + count] = written
        if rising and self._on_trigger:
            with self._lock:
                self._ticket += 1
                self._unanswered, self._result = number, _Result()
            self._on_trigger(_serial_in(registers), self._ticket)
        return None

    def _outputs(self) -> dict[Register, int]:
        with self._lock:
            now, result = time.monotonic(), self._result
            return {
                Register.HEARTBEAT: self._heartbeat,
                Register.READY: int(now < self._ready_until),
                Register.RESULT_ID: self._result_id,
                Register.ANSWERED_TRIGGER: result.trigger,
                Register.ACCEPT: int(now < result.accept_until),
                Register.VERDICT: result.verdict,
                Register.DEFECTS: result.defects,
                Register.SHADOW: int(self._shadow),
                Register.ALARMS: self._alarms,
            }

    def _run(self) -> None:
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        outputs = Register.ALARMS - Register.HEARTBEAT + 1
        blocks = [
            SimData(0, count=1 + SERIAL_REGISTERS, values=0, datatype=DataType.REGISTERS),
            SimData(100, count=outputs, values=0, datatype=DataType.REGISTERS, readonly=True),
        ]
        server = _Server(SimDevice(0, blocks, action=self._access), self._socket, self.allows)
        await server.serve_forever(background=True)
        while not self._stop.is_set():
            await asyncio.sleep(0.1)
        await server.shutdown()


def _serial_in(registers: list[int]) -> str:
    span = slice(Register.SERIAL, Register.SERIAL + SERIAL_REGISTERS)
    text = struct.pack(f">{SERIAL_REGISTERS}H", *registers[span])
    return text.partition(b"\0")[0].decode("latin-1")


class _Server(ModbusTcpServer):
    """pymodbus's server, on a socket that is already ours and for allowed addresses only."""

    def __init__(
        self, device: SimDevice, listener: socket.socket, allows: Callable[[str], bool]
    ) -> None:
        super().__init__(device, address=listener.getsockname()[:2])
        self.allows = allows
        self.call_create = lambda: self.loop.create_server(
            self.handle_new_connection, sock=listener
        )

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Connection(self, None, None, None)


class _Connection(ServerRequestHandler):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        peer = transport.get_extra_info("peername")
        if not (peer and self.server.allows(peer[0])):
            self.close()
