"""Real stations of a provisioned fleet, and taking a recording of their messages apart."""

import hashlib
import json
from collections import defaultdict

from agent.run import running_agent
from boards.images import decode_image, encode_image
from boards.synthetic import Design, Look, render
from federation.wire.envelope import SIGNATURE_BYTES, Chunk
from federation.wire.messages import DOWN, UP
from rig.mosquitto import wait_for
from rig.plant import LENIENT
from tests.support.station import connected

BOARDS = 10


def start_recorded_broker(fleet):
    """Start the broker with a client that hears everything, and return that client.

    The fleet must have been made with a site `recorder`, which lends its credentials and is then
    no longer enrolled.
    """
    (fleet.folder / "aggregator/sites/recorder.pub").unlink(missing_ok=True)
    with (fleet.folder / "broker/acl").open("a") as acl:
        acl.write("\nuser recorder\ntopic read #\n")
    fleet.start_broker()
    return fleet.probe("recorder").subscribe("#")


def start_station(stack, fleet, site):
    config = fleet.agent_config(site)
    hold_out = config.learning.hold_out.model_copy(update=LENIENT | {"share": 0.5})
    quick = {"heartbeat_seconds": 1, "niceness": 0, "int8": False, "hold_out": hold_out}
    sections = {
        "learning": config.learning.model_copy(update=quick),
        "storage": config.storage.model_copy(update={"min_free_mb": 0}),
        "inspection": config.inspection.model_copy(update={"threads": 1, "runtime": "onnxruntime"}),
    }
    agent = stack.enter_context(running_agent(config.model_copy(update=sections)))
    return stack.enter_context(connected(agent))


def label_boards(station, seed):
    """Returns what must stay at the site, in the forms in which it might leave."""
    design, look = Design.random(seed, (320, 256)), Look.random(seed)
    private = {b"Technician Seven"}
    for index in range(BOARDS):
        image, boxes = render(design, look, index, defects=3)
        data, serial, name = (
            encode_image(image),
            f"SERIAL-{seed}-{index}",
            f"photo{seed}{index}.jpg",
        )
        board = station.inspect(data, serial=serial, name=name)
        corners = (boxes.xyxy.round() + 0.375).astype("float32")
        labels = [
            {"label": n, "xyxy": c} for n, c in zip(boxes.labels, corners.tolist(), strict=True)
        ]
        station.label(board, labels, author="Technician Seven").raise_for_status()
        pixels = decode_image(data, name)[128, 100:132].tobytes()
        private |= {serial.encode(), name.encode(), data[:11], data[2000:2032], pixels}
        private |= {hashlib.sha256(data).hexdigest().encode(), *(box.tobytes() for box in corners)}
        private |= {f"{box[0]},{box[1]}".encode() for box in corners}
    return private


def see_release_live(station, model):
    """Wait until the station has judged a release, and see that it goes on the line.

    A secure round trains from a random seed, so its model may lose a fault that the first one only
    just finds. The station then rightly holds it for a person, whose part is played here.
    """

    def judged():
        status = station.get("/api/model")
        return (status["live"]["id"] == model or status["note"]) and status

    status = wait_for(judged)
    if waiting := status["waiting"]:
        assert "a known fault" in waiting["finding"], status
        station.send("POST", "/api/model/approve", {"model": model})
    assert station.get("/api/status")["model"] == model, status


def take_apart(recording):
    """Signed messages as (direction, site, JSON), and whole files by (direction, hash)."""
    messages, pieces = [], defaultdict(dict)
    for topic, payload in recording:
        _, direction, site, kind = topic.split("/")
        if kind == "chunk":
            chunk = Chunk.from_bytes(payload)
            assert pieces[direction, chunk.sha256].setdefault(chunk.index, chunk.data) == chunk.data
            continue
        body = payload[1 + SIGNATURE_BYTES :]
        known = (UP if direction == "up" else DOWN)[kind].model_validate_json(body)
        assert known.model_dump_json().encode() == body, "a field beyond the protocol's"
        messages.append((direction, site, json.loads(body)))
    files = {key: b"".join(data for _, data in sorted(p.items())) for key, p in pieces.items()}
    assert all(hashlib.sha256(data).hexdigest() == digest for (_, digest), data in files.items())
    return messages, files
