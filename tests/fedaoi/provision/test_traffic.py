"""Every message of a real round is recorded at the broker, and every byte accounted for."""

import hashlib
import json
import zlib
from contextlib import ExitStack
from pathlib import Path

import safetensors.numpy

from boards.images import encode_image
from boards.synthetic import Design, Look, render
from models.evaluation.counts import Counts
from models.folder import STARTER, ModelFolder
from models.training.network_choice import SIZE_COUNTS
from rig.mosquitto import wait_for
from rig.plant import LENIENT
from tests.support.federation import needs_mosquitto
from tests.support.provisioned import last_round
from tests.support.teaching import add_good, teaching
from tests.support.traffic import (
    BOARDS,
    label_boards,
    start_recorded_broker,
    start_station,
    take_apart,
)

pytestmark = needs_mosquitto

SITES = ("northworks", "southworks")
UNNAMED_BOARDS = 4


def teach_product(station):
    """Teaches the first station's product, and confirms some faults as `unknown`."""
    design, look = Design.random(0, (320, 256)), Look.random(0)
    good = [encode_image(render(design, look, 100 + index)[0]) for index in range(3)]
    for data in good:
        add_good(station, data, "good-photo.jpg").raise_for_status()
    version = teaching(station)["reference"]["id"]
    for index in range(UNNAMED_BOARDS):
        board = station.inspect(encode_image(render(design, look, 200 + index)[0]), serial=index)
        station.label(board, [{"label": "unknown", "xyxy": [9, 9, 40, 40]}]).raise_for_status()
    private = {b"good-photo", b"unknown", version.encode()}
    state_dir = station.station.config.state_dir
    for folder in ("good_boards", "references", "golden"):
        for data in map(Path.read_bytes, (state_dir / folder).iterdir()):
            pieces = (data[at : at + 32] for at in range(1000, len(data) - 32, len(data) // 20))
            private |= {piece for piece in pieces if len(set(piece)) > 16}
            private.add(hashlib.sha256(data).hexdigest().encode())
    return private


def test_only_weights_and_counts_leave_a_site(fleet, backbone):
    fleet.init(*SITES, "recorder")
    recorder = start_recorded_broker(fleet)
    with ExitStack() as stack:
        rounds = {"new_labels": 2 * BOARDS + UNNAMED_BOARDS, "pause_seconds": 0, "steps": 2}
        aggregator = fleet.start_aggregator(
            stack, rounds=rounds, gate=LENIENT, naming={"enabled": False}
        )
        stations = [start_station(stack, fleet, site) for site in SITES]
        private = teach_product(stations[0])
        private = private.union(*map(label_boards, stations, range(len(SITES))))
        record = last_round(aggregator, 1)
        assert record["outcome"] == "released", record
        for station in stations:
            wait_for(lambda s=station: s.get("/api/status")["model"] == record["candidate"], 120)
        counted = sum(site["bytes_received"] for site in aggregator.status()["sites"])

    wait_for(
        lambda: sum(len(data) for name, data in recorder.messages if "/up/" in name) >= counted
    )
    messages, files = take_apart(list(recorder.messages))
    replies = {m["blob"]["sha256"]: m["stage"] for way, _, m in messages if m.get("blob")}
    sent_up = {digest: data for (way, digest), data in files.items() if way == "up"}
    assert sent_up.keys() == replies.keys()
    assert sorted(replies.values()) == ["judging", "judging", "training", "training"]

    starter = ModelFolder.open(STARTER)
    readable = [payload for _, payload in recorder.messages] + list(files.values())
    for digest, data in sent_up.items():
        if replies[digest] == "training":
            readable.append(zlib.decompress(data))
            check_only_weights(data, starter.load_weights())
        else:
            check_only_counts(data, starter.manifest.classes)
    everything = b"".join(readable)
    assert b"northworks" not in everything and record["candidate"].encode() in everything
    assert [secret for secret in private if secret in everything] == []

    # Nothing that goes down names a site, and the release holds no score or count at all.
    assert b"southworks" not in everything
    release = ModelFolder.open(aggregator.config.state_dir / "releases" / "2")
    assert not release.manifest.metrics
    assert ("down", release.manifest.hashes["model.onnx"]) in files


def check_only_weights(data, weights):
    inflater = zlib.decompressobj()
    plain = inflater.decompress(data)
    tensors = safetensors.numpy.load(plain)
    assert not inflater.unused_data and safetensors.numpy.save(tensors) == plain
    for name, tensor in tensors.items():
        weight = weights[name.removeprefix("s/").removeprefix("d/")]
        one_scale_a_block = (-(-weight.size // 256),)
        assert tensor.shape == (one_scale_a_block if name.startswith("s/") else weight.shape)


def check_only_counts(data, classes):
    report = json.loads(data)
    assert report.keys() == {"candidate", "release", "sizes"}
    sizes = report.pop("sizes")
    assert len(sizes) == SIZE_COUNTS and all(type(count) is int and count >= 0 for count in sizes)
    for table in report.values():
        counts = Counts.from_json(table)
        assert counts.to_json() == table and counts.classes.keys() <= set(classes)
        # Each defect is counted once by its area, and once by its longer side.
        assert 2 * sum(counts.defects.values()) == sum(sizes) > 0
