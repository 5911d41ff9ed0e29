"""What a PLC program is written against: each register's address, and each OPC UA node's type."""

from agent.outputs.opcua_inputs import INPUTS

from agent.outputs import modbus, opcua
from agent.outputs.handshake import Signals


def describe():
    facts = {f"register {one.name}": {"address": one.value} for one in modbus.Register}
    facts["registers of a text or a mask"] = {"count": modbus.SPAN}
    facts["namespace"] = {"uri": opcua.NAMESPACE}
    for path, (kind, value) in (INPUTS | opcua.readings(Signals(*[0] * 10, boards=()), [])).items():
        facts[f"node {path}"] = {"type": kind.name, "array": isinstance(value, list)}
    return facts


def broken(pinned):
    today = describe()
    for name, then in pinned.items():
        if today.get(name) != then:
            yield f"{name} was {then}, and is {today.get(name, 'gone')}"
