"""A Modbus TCP server that carries the handshake to the line's PLC."""

import asyncio
import ipaddress
import logging
import re
import socket
import struct
import threading
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from operator import itemgetter
from typing import Any, NamedTuple

from pydantic import Field, IPvAnyNetwork, field_validator
from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from agent.capture.serials import tidy
from agent.outputs.handshake import Handshake, Inputs, TriggerRefused
from agent.outputs.output import Output, OutputConfig, OutputContext
from service.server import listen

log = logging.getLogger(__name__)

SPAN = 16
"""The registers of a text, at two letters each, and of a mask, at a bit for each position."""
_READ_FUNCTIONS = (3, 4)
_WRITE_FUNCTIONS = (6, 16, 23)


class Register(IntEnum):
    """Holding register addresses. The PLC writes those below 100."""

    TRIGGER = 0
    SERIAL = 1
    PRODUCT = 17
    VIEW = 18
    LOT = 19
    SKIP = 35
    HEARTBEAT = 100
    READY = 101
    RESULT_ID = 102
    ANSWERED_TRIGGER = 103
    ACCEPT = 104
    VERDICT = 105
    DEFECTS = 106
    SHADOW = 107
    ALARMS = 108
    JUDGED_PRODUCT = 109
    POSITIONS = 110
    FAILED = 111
    SKIPPED = 127


_INPUTS, _END = Register.SKIP + SPAN, Register.SKIPPED + SPAN


class ModbusConfig(OutputConfig):
    """The `[modbus]` table."""

    host: str = "127.0.0.1"
    port: int = Field(default=5020, ge=0, le=65535)
    allow: tuple[IPvAnyNetwork, ...]
    hold_seconds: float = Field(default=5, gt=0)

    @field_validator("allow", mode="before")
    @classmethod
    def _one_or_more(cls, allow: Any) -> Any:
        if not allow:
            raise ValueError("should list the PLC's address")
        return [allow] if isinstance(allow, str) else allow

    def open(self, context: OutputContext) -> "ModbusOutput":
        return ModbusOutput(self, context.handshake)


class ModbusOutput(Output):
    """Takes its port at once, so that a busy one is reported before any work starts."""

    def __init__(self, config: ModbusConfig, handshake: Handshake) -> None:
        self._config = config
        self._handshake = handshake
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

    def _allows(self, address: str) -> bool:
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
        """pymodbus calls this before each read and write, and then does it unless refused."""
        if function not in _READ_FUNCTIONS + _WRITE_FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        _show_inputs(self._handshake.inputs, registers)
        if written is None:
            self._show_signals(registers)
            return None
        if address + count > _INPUTS:
            return ExcCodes.ILLEGAL_ADDRESS
        after = [*registers[:address], *map(int, written), *registers[address + count : _INPUTS]]
        try:
            self._handshake.write(**_inputs_in(after, range(address, address + count)))
        except TriggerRefused:
            return ExcCodes.ILLEGAL_VALUE
        return None

    def _show_signals(self, registers: list[int]) -> None:
        signals = self._handshake.signals(self._config.hold_seconds)
        for address in range(Register.HEARTBEAT, Register.ALARMS + 1):
            registers[address] = int(getattr(signals, Register(address).name.lower()))
        registers[Register.JUDGED_PRODUCT : _END] = [
            signals.product,
            sum(one.position is not None for one in signals.boards),
            *_mask_of(signals.positions("fail", "error")),
            *_mask_of(signals.positions("skipped")),
        ]

    def _run(self) -> None:
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        outputs = _END - Register.HEARTBEAT
        blocks = [
            SimData(0, count=_INPUTS, values=0, datatype=DataType.REGISTERS),
            SimData(100, count=outputs, values=0, datatype=DataType.REGISTERS, readonly=True),
        ]
        server = _Server(SimDevice(0, blocks, action=self._access), self._socket, self._allows)
        await server.serve_forever(background=True)
        while not self._stop.is_set():
            await asyncio.sleep(0.1)
        await server.shutdown()


def _text_in(registers: Sequence[int]) -> str:
    return tidy(struct.pack(f">{SPAN}H", *registers).partition(b"\0")[0].decode("latin-1"))


def _text_as_registers(text: str) -> tuple[int, ...]:
    letters = text.encode("latin-1", errors="replace")
    return struct.unpack(f">{SPAN}H", letters.ljust(2 * SPAN, b"\0")[: 2 * SPAN])


def _number_in(registers: Sequence[int]) -> str:
    return str(registers[0] or "")


def _number_as_registers(text: str) -> tuple[int]:
    """A name, which only OPC UA can have written, reads as 0."""
    return (int(text) if re.fullmatch("[0-9]{1,5}", text) and int(text) < 2**16 else 0,)


def _positions_in(mask: Sequence[int]) -> frozenset[int]:
    return frozenset(bit + 1 for bit in range(16 * SPAN) if mask[bit // 16] >> bit % 16 & 1)


def _mask_of(positions: Iterable[int]) -> tuple[int, ...]:
    """Position 1 is the lowest bit of the first register."""
    bits = sum(1 << position - 1 for position in positions if 0 < position <= 16 * SPAN)
    return struct.unpack(f"<{SPAN}H", bits.to_bytes(2 * SPAN, "little"))


class _Input(NamedTuple):
    """Where a field of `Inputs` lies in the registers, and how it is coded."""

    first: int
    size: int
    decode: Callable[[Sequence[int]], Any]
    encode: Callable[[Any], Sequence[int]]

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.size)


_FIELDS = {
    "trigger": _Input(Register.TRIGGER, 1, itemgetter(0), lambda number: [number]),
    "serial": _Input(Register.SERIAL, SPAN, _text_in, _text_as_registers),
    "product": _Input(Register.PRODUCT, 1, _number_in, _number_as_registers),
    "view": _Input(Register.VIEW, 1, _number_in, _number_as_registers),
    "lot": _Input(Register.LOT, SPAN, _text_in, _text_as_registers),
    "skipped": _Input(Register.SKIP, SPAN, _positions_in, _mask_of),
}


def _inputs_in(registers: list[int], written: range) -> dict[str, Any]:
    """The fields of `Inputs` that a write to these addresses touches."""
    return {
        name: field.decode(registers[field.span])
        for name, field in _FIELDS.items()
        if field.span.start < written.stop and written.start < field.span.stop
    }


def _show_inputs(inputs: Inputs, registers: list[int]) -> None:
    """Registers that still mean the same are left, as a text may be written a piece at a time."""
    for name, field in _FIELDS.items():
        if field.decode(registers[field.span]) != (value := getattr(inputs, name)):
            registers[field.span] = field.encode(value)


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
