"""What a running service shows: routes, answers, metrics, Modbus registers and MQTT messages.

All of it is seen from outside, after a round, and the fleet is of no further use afterwards.
Each fact has a name, and a table of aspects.
"""

import json
import struct
from contextlib import closing

import cv2
import numpy as np
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from prometheus_client.parser import text_string_to_metric_families
from pymodbus.client import ModbusTcpClient

from rig.daemon import Daemon
from rig.line import specimen
from rig.mosquitto import free_port, listening, wait_for
from tests.released.fleet import running_fleet
from tests.released.surface import routes
from tests.released.surface.json_fields import fields_of

_FIRST_OUTPUT = 100
_OUTPUTS = (
    *("HEARTBEAT", "READY", "RESULT_ID", "ANSWERED_TRIGGER", "ACCEPT"),
    *("VERDICT", "DEFECTS", "SHADOW", "ALARMS"),
)
_SPECIMENS = {"clean": 0, "defective": 1, "unreadable": 18}
_STATION_PAGES = (
    *("/", "/label", "/boards", "/quality", "/products", "/model", "/sign-in"),
    *("/gallery", "/changes", "/record"),
)


def describe(folder):
    """The facts of each service, from a fleet that runs in `folder`."""
    with running_fleet(folder) as fleet:
        fleet.complete_round()
        # The station comes first, because describing the aggregator stops the broker.
        return {"station": _describe_station(fleet), "aggregator": _describe_aggregator(fleet)}


def _describe_station(fleet):
    facts = dict(_registers_after_uploads(fleet.station.daemon))
    facts |= dict(_registers_after_a_trigger(fleet))
    # Unreadable boards in a row raise an alarm, without which that metric shows no labels.
    for _ in range(3):
        fleet.station.daemon.http.post("/api/inspect", content=b"not an image")
    facts |= dict(_metrics(fleet.station.daemon))
    facts |= dict(routes.describe(fleet.station, _STATION_PAGES))
    facts |= dict(_signed_messages(fleet, "up", fleet.folder / "sites" / "line.pub"))
    return facts | dict(_plant_messages(fleet))


def _describe_aggregator(fleet):
    facts = dict(_signed_messages(fleet, "down", fleet.folder / "aggregator.pub"))
    facts |= dict(routes.describe(fleet.aggregator, ("/", "/sign-in")))
    # Losing the broker raises an alarm, without which that metric shows no labels.
    fleet.broker.stop()
    return facts | dict(_metrics(fleet.aggregator.daemon))


def broken(pinned, today):
    for name, then in pinned.items():
        if name not in today:
            yield f"{name} is gone"
            continue
        for aspect in {*then, *today[name]}:
            old, new = then.get(aspect), today[name].get(aspect)
            if not _is_kept(aspect, old, new):
                yield f"{name}: {aspect} was {old!r}, and is {new!r}"
    for name, now in today.items():
        route, _, field = name.partition(" takes ")
        whole = f"{route} takes {field.rpartition('.')[0]}".removesuffix("[]")
        is_in_an_old_call = (
            whole in pinned if field.startswith("application/json.") else route in pinned
        )
        if name not in pinned and is_in_an_old_call and now.get("required"):
            yield f"{name}, which is new and required"


def _is_kept(aspect, old, new):
    match aspect:
        case "type":
            return old is None or new is None or old == new
        case "required":
            return bool(old) or not new
        case "enum":
            return new is None or (old is not None and set(old) <= set(new))
        case "minimum" | "exclusiveMinimum":
            return new is None or (old is not None and new <= old)
        case "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems":
            return new is None or (old is not None and new >= old)
    return old is None or old == new


def _metrics(daemon):
    wait_for(lambda: daemon.get("/api/status")["alarms"])
    for family in text_string_to_metric_families(daemon.http.get("/metrics").text):
        for sample in family.samples:
            yield f"metric {sample.name}", {"kind": family.type, "labels": sorted(sample.labels)}
            if "le" in sample.labels:
                yield f"metric {sample.name} le={sample.labels['le']}", {}


def _outputs(plc):
    registers = plc.read_holding_registers(_FIRST_OUTPUT, count=len(_OUTPUTS)).registers
    return dict(zip(_OUTPUTS, registers, strict=True))


def _as_facts(situation, plc, daemon, board, before):
    """Counts that depend on the model or the moment are compared with what they count."""
    wait_for(lambda: _outputs(plc)["HEARTBEAT"] != before["HEARTBEAT"])
    wait_for(lambda: _outputs(plc)["ALARMS"] == len(daemon.get("/api/status")["alarms"]))
    now = _outputs(plc) | {"HEARTBEAT": "counts", "ALARMS": "the number of alarms"}
    now["RESULT_ID"] = f"{now['RESULT_ID'] - before['RESULT_ID']:+}"
    if now["DEFECTS"] == len(board["defects"]):
        now["DEFECTS"] = "the number of defects"
    for address, (name, value) in enumerate(now.items(), _FIRST_OUTPUT):
        yield f"register {address} {name} after {situation}", {"value": value}


def _plc(daemon):
    return ModbusTcpClient("127.0.0.1", port=daemon.settings["modbus"]["port"], timeout=30)


def _registers_after_uploads(daemon):
    with _plc(daemon) as plc:
        for kind, number in _SPECIMENS.items():
            before = _outputs(plc)
            board = daemon.http.post("/api/inspect", content=specimen(number).data).json()
            yield from _as_facts(f"an upload that is {kind}", plc, daemon, board, before)
        refusal = plc.write_register(0, 1).exception_code
        yield "register 0 TRIGGER with no camera", {"exception": refusal}
        by_function_4 = plc.read_input_registers(_FIRST_OUTPUT + 5, device_id=9).registers
        yield "register 105 VERDICT by function 4, at any unit id", {"value": by_function_4}


def _registers_after_a_trigger(fleet):
    """On a second station, whose camera is a video of a defective board, in shadow mode."""
    image = cv2.imdecode(np.frombuffer(specimen(1).data, np.uint8), cv2.IMREAD_COLOR)
    path = fleet.folder / "belt.avi"
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 4, image.shape[1::-1])
    for _ in range(480):
        video.write(image)
    video.release()
    first = fleet.station.daemon.settings
    settings = {key: first[key] for key in ("inspection", "storage")} | {
        "name": "shadow",
        "state_dir": fleet.folder / "shadow",
        "shadow": True,
        "source": {"kind": "video", "path": path, "trigger": "request"},
        "web": {"port": free_port()},
        "modbus": first["modbus"] | {"port": free_port()},
        "learning": {"enabled": False},
    }
    with closing(Daemon(fleet.deployment, "agent", settings)) as daemon:
        daemon.get("/api/status")
        with _plc(daemon) as plc:
            wait_for(lambda: _outputs(plc)["READY"])
            before = _outputs(plc)
            plc.write_registers(0, [7, *struct.unpack(">16H", b"SN-0123456789-0123456789-0123456")])
            wait_for(lambda: _outputs(plc)["ANSWERED_TRIGGER"])
            (board,) = wait_for(lambda: daemon.get("/api/boards")["boards"])
            yield "registers 1 to 16 SERIAL", {"value": board["serial"]}
            yield from _as_facts("trigger 7 in shadow mode", plc, daemon, board, before)


def _signed_messages(fleet, direction, key_file):
    """Read as docs/protocol.md says, with none of the product's code."""
    key, bodies = load_pem_public_key(key_file.read_bytes()), {}
    for message in list(fleet.messages):
        topic, payload = message.topic, message.payload
        if topic.startswith(f"fedaoi/{direction}/"):
            yield f"topic {topic}", {"qos": message.qos, "version": payload[0]}
            if not topic.endswith("/chunk"):
                key.verify(
                    payload[1:65], b"\0".join([b"fedaoi", b"1", topic.encode(), payload[65:]])
                )
                bodies.setdefault(topic, []).append(json.loads(payload[65:]))
    for topic, sent in bodies.items():
        yield from fields_of(f"topic {topic} has", sent)


def _plant_messages(fleet):
    """Ends the station, so that the broker sends its last will."""

    def sent(kind):
        return [each for each in list(fleet.messages) if each.topic == f"fedaoi/line/{kind}"]

    wait_for(lambda: sent("decision") and sent("result") and sent("status"))
    with listening(fleet.broker.port) as retained:
        yield f"topic {wait_for(lambda: [m for m in retained if m.retain], 30)[0].topic} stays", {}
    fleet.station.daemon.kill()
    wait_for(lambda: not json.loads(sent("status")[-1].payload)["online"])
    yield "topic fedaoi/line/status at the end", json.loads(sent("status")[-1].payload)
    for kind in ("result", "decision", "status"):
        bodies = [json.loads(message.payload) for message in sent(kind)]
        aspects = {"qos": sent(kind)[0].qos, "version": bodies[0]["format_version"]}
        yield f"topic fedaoi/line/{kind}", aspects
        yield from fields_of(f"topic fedaoi/line/{kind} has", bodies)
