"""A station takes only what the aggregator signed, even from a broker that misbehaves.

The aggregator's TLS certificate, without its signing key, gives the test a broker's powers.
"""

import hashlib
import json

from agent.learning.service import Learning
from federation.wire.envelope import SIGNATURE_BYTES, Chunk, encode_signed
from federation.wire.fields import Blob
from federation.wire.keys import read_private_key
from federation.wire.messages import ModelFiles, Release
from federation.wire.topics import Topics
from models.folder import STARTER, ModelFolder
from rig.mosquitto import wait_for
from rig.sites import LabelsOnlyStation
from tests.support.federation import needs_mosquitto

pytestmark = needs_mosquitto

MANIFEST = b'{"the": "signed bytes"}'
DIGEST = hashlib.sha256(MANIFEST).hexdigest()


def test_tampered_forged_and_replayed_releases_are_refused(fleet):
    fleet.init("north", "south")
    fleet.start_broker()
    config, station = fleet.agent_config("north"), LabelsOnlyStation()
    topic = Topics().of("down", "north", "release")
    genuine_key = read_private_key(fleet.aggregator_config().signing_key)
    sites_key = read_private_key(fleet.agent_config("south").learning.signing_key)
    broker = fleet.probe("aggregator").subscribe("#")

    def release(sequence, model_id):
        files = {"manifest.json": Blob(sha256=DIGEST, size=len(MANIFEST))}
        return Release(
            sequence=sequence, model=ModelFiles(id=model_id, fingerprint="0" * 64, files=files)
        )

    def reported(field):
        reports = [data for name, data in broker.messages if name.endswith("/status")]
        return [json.loads(report[1 + SIGNATURE_BYTES :])[field] for report in reports]

    def highest_release_reported():
        return (releases := reported("release")) and releases[-1]

    def refusal_of(payload):
        before = learning.status()["messages_rejected"]
        broker.publish(topic, payload)
        wait_for(lambda: learning.status()["messages_rejected"] > before)
        return learning.status()["last_rejection"]

    def answer_a_request_with(data):
        broker.messages.clear()
        wait_for(lambda: any(name.endswith("/want") for name, _ in broker.messages))
        broker.publish(Topics().of("down", "north", "chunk"), Chunk(DIGEST, 0, data).to_bytes())

    def start():
        # The last message of the one before may still be on its way, and proves nothing.
        before = set(reported("instance"))
        started = Learning(config.learning, "north", config.state_dir, station)
        started.start()
        wait_for(lambda: set(reported("instance")) - before)
        return started

    earlier = encode_signed(genuine_key, topic, release(4, "aaaaaaaaaaaa"))
    current = encode_signed(genuine_key, topic, release(5, ModelFolder.open(STARTER).manifest.id))
    later = release(6, "bbbbbbbbbbbb")
    learning = start()
    try:
        broker.publish(topic, current)
        wait_for(lambda: highest_release_reported() == 5)

        for payload in (
            earlier.replace(b'"sequence":4', b'"sequence":9'),
            encode_signed(genuine_key, topic, later).replace(b"bbbbbbbbbbbb", b"cccccccccccc"),
            encode_signed(sites_key, topic, later),
            encode_signed(genuine_key, Topics().of("down", "south", "release"), later),
        ):
            assert "signature does not match" in refusal_of(payload)
        assert refusal_of(earlier) == "release 4 is not after 5"

        learning.stop()
        learning = start()
        assert refusal_of(earlier) == "release 4 is not after 5"
        assert highest_release_reported() == 5

        # A file that was altered on the way is asked for again. Only the true one is opened.
        answer_a_request_with(MANIFEST.upper())
        answer_a_request_with(MANIFEST)
        kept = config.state_dir / "learning" / "blobs" / DIGEST
        assert wait_for(lambda: kept.exists() and kept.read_bytes()) == MANIFEST
        assert station.models == []
    finally:
        learning.stop()
