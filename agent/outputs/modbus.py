"""A Modbus TCP server that carries the handshake to the line's PLC."""

import asyncio
import ipaddress
import logging
import socket
import struct
import threading
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any

from pydantic import Field, IPvAnyNetwork, field_validator
from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from agent.capture.serials import tidy
from agent.capture.source import Order
from agent.outputs.handshake import Handshake, TriggerRefused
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
        if written is None:
            self._show_signals(registers)
            return None
        if address + count > _INPUTS:
            return ExcCodes.ILLEGAL_ADDRESS
        # The serial and the order may come in the same write as the trigger.
        inputs = [*registers[:address], *map(int, written), *registers[address + count : _INPUTS]]
        self._handshake.write_order(_order_in(inputs))
        if address == Register.TRIGGER:
            try:
                self._handshake.write_trigger(inputs[0], _text_at(inputs, Register.SERIAL))
            except TriggerRefused:
                return ExcCodes.ILLEGAL_VALUE
        return None

    def _show_signals(self, registers: list[int]) -> None:
        signals = self._handshake.signals(self._config.hold_seconds)
        registers[Register.TRIGGER] = self._handshake.trigger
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


def _text_at(registers: list[int], first: Register) -> str:
    text = struct.pack(f">{SPAN}H", *registers[first : first + SPAN])
    return text.partition(b"\0")[0].decode("latin-1")


def _mask_of(positions: Iterable[int]) -> tuple[int, ...]:
    """Position 1 is the lowest bit of the first register."""
    bits = sum(1 << position - 1 for position in positions)
    return struct.unpack(f"<{SPAN}H", bits.to_bytes(2 * SPAN, "little"))


def _order_in(inputs: list[int]) -> Order:
    mask = inputs[Register.SKIP : Register.SKIP + SPAN]
    return Order(
        product=str(inputs[Register.PRODUCT] or ""),
        view=str(inputs[Register.VIEW] or ""),
        lot=tidy(_text_at(inputs, Register.LOT)),
        skipped=frozenset(bit + 1 for bit in range(16 * SPAN) if mask[bit // 16] >> bit % 16 & 1),
    )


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
