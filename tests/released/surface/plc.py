"""What a PLC program is written against: each register's address, and each OPC UA node's type."""

from agent.outputs import modbus
from agent.outputs.handshake import Signals
from agent.outputs.opcua.inputs import INPUTS
from agent.outputs.opcua.server import NAMESPACE, readings


def describe():
    facts = {f"register {one.name}": {"address": one.value} for one in modbus.Register}
    facts["registers of a text or a mask"] = {"count": modbus.SPAN}
    facts["namespace"] = {"uri": NAMESPACE}
    for path, (kind, value) in (INPUTS | readings(Signals(*[0] * 10, boards=()), [])).items():
        facts[f"node {path}"] = {"type": kind.name, "array": isinstance(value, list)}
    return facts


def broken(pinned):
    today = describe()
    for name, then in pinned.items():
        if today.get(name) != then:
            yield f"{name} was {then}, and is {today.get(name, 'gone')}"
