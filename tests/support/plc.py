"""A PLC, as a station's Modbus server sees one."""

import struct

from pymodbus.client import ModbusTcpClient

from agent.outputs.modbus import Register
from benchmarks.rig.mosquitto import wait_for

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
