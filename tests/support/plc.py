"""A PLC, as a station's Modbus and OPC UA servers see one."""

import struct

from asyncua import ua
from asyncua.sync import Client
from pymodbus.client import ModbusTcpClient

from agent.outputs.modbus import Register
from rig.mosquitto import wait_for

MODBUS = {"port": 0, "allow": ["127.0.0.1"], "hold_seconds": 600}


class Plc(ModbusTcpClient):
    def __init__(self, port):
        super().__init__("127.0.0.1", port=port, timeout=20, retries=0)

    def read(self):
        values = self.read_holding_registers(Register.HEARTBEAT, count=9).registers
        return {Register(100 + at).name.lower(): value for at, value in enumerate(values)}

    def ask(self, number, serial=""):
        text = struct.unpack(">16H", serial.encode().ljust(32, b"\0"))
        return self.write_registers(Register.TRIGGER, [number, *text])

    def answer(self, number):
        return wait_for(lambda: (now := self.read())["answered_trigger"] == number and now)


OPCUA = {"port": 0, "hold_seconds": 600}
_SIGNALS = {
    "ResultId": "result_id",
    "AnsweredTrigger": "answered_trigger",
    **{name: name.lower() for name in ("Heartbeat", "Ready", "Accept", "Verdict", "Defects")},
}


class OpcUaPlc(Client):
    """The same PLC, on OPC UA."""

    def __init__(self, port):
        super().__init__(f"opc.tcp://127.0.0.1:{port}", timeout=20)

    def node(self, path):
        return self.get_node(f"ns=2;s={path}")

    def values(self, *paths):
        return self.read_values([self.node(path) for path in paths])

    def read(self):
        values = self.values(*(f"Signals.{name}" for name in _SIGNALS))
        return dict(zip(_SIGNALS.values(), values, strict=True))

    def ask(self, number, serial="", **order):
        given = {"Trigger": ua.Variant(number, ua.VariantType.UInt16), "Serial": serial, **order}
        self.write_values([self.node(f"Inputs.{name}") for name in given], list(given.values()))

    answer = Plc.answer
