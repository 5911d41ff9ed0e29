import random
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from federation.errors import FederationError
from federation.wire.blobs import BlobStore
from federation.wire.download import Download
from federation.wire.endpoint import Endpoint
from federation.wire.envelope import CHUNK_BYTES, Chunk
from federation.wire.link import Link
from federation.wire.topics import Topics
from rig.deployment import in_thread
from rig.mosquitto import Mosquitto, wait_for
from service.broker import BrokerConfig, broker_client
from tests.support.federation import needs_mosquitto

DATA = random.Random(0).randbytes(40 * CHUNK_BYTES + 17)
YOLOV8S_BYTES = 45_000_000


@pytest.fixture
def blob(tmp_path):
    return BlobStore(tmp_path / "sender").put(DATA)


@pytest.fixture
def store(tmp_path):
    return BlobStore(tmp_path / "receiver")


def chunk(blob, index):
    return Chunk(blob.sha256, index, DATA[index * CHUNK_BYTES : (index + 1) * CHUNK_BYTES])


@pytest.mark.parametrize("seed", range(5))
def test_a_file_arrives_whole_through_loss_repeats_and_disorder(blob, store, seed):
    download, rng = Download(store, blob, "north"), random.Random(seed)
    for second in range(5000):
        request = download.next_request(second)
        sent = [
            i for i in (request.chunks if request else ()) for _ in range(rng.choice((0, 1, 2)))
        ]
        if any(download.take(chunk(blob, i), second) for i in rng.sample(sent, len(sent))):
            break
    assert store.read(blob) == DATA
    assert [path.name for path in store.folder.iterdir()] == [blob.sha256]


def test_after_a_restart_only_the_missing_chunks_are_asked_for(blob, store):
    download = Download(store, blob, "north")
    for index in set(range(41)) - {3, 40}:
        download.take(chunk(blob, index), 0)
    download = Download(store, blob, "north")
    assert download.next_request(0).chunks == (3, 40)
    assert [download.take(chunk(blob, index), 0) for index in (3, 40)] == [False, True]


def test_altered_chunks_never_reach_the_store_and_the_file_is_fetched_again(blob, store):
    download = Download(store, blob, "north")
    assert not download.take(replace(chunk(blob, 0), index=2**32 - 1), 0)
    with pytest.raises(FederationError, match="wrong size"):
        download.take(replace(chunk(blob, 0), data=b"short"), 0)
    download.take(replace(chunk(blob, 0), data=bytes(CHUNK_BYTES)), 0)
    with pytest.raises(FederationError, match="does not match its hash"):
        for index in range(41):
            download.take(chunk(blob, index), 0)
    assert not store.has(blob)
    assert download.next_request(60).chunks[0] == 0
    assert [download.take(chunk(blob, index), 60) for index in range(41)][-1]


def test_a_file_damaged_on_disk_is_noticed_and_dropped(store):
    blob = store.put(b"weights")
    store.path(blob).write_bytes(b"weighty")
    with pytest.raises(FederationError, match="damaged"):
        store.read(blob)
    assert not store.has(blob)


@needs_mosquitto
def test_a_yolov8s_crosses_a_broker_with_small_messages_and_a_short_queue(tmp_path):
    key, topics = Ed25519PrivateKey.generate(), Topics()
    data = random.Random(1).randbytes(YOLOV8S_BYTES)

    def endpoint(sends, hears):
        client = broker_client(BrokerConfig(port=broker.port), sends)
        return Endpoint(
            Link(client, topics.of(hears, "north", "+")),
            topics,
            BlobStore(tmp_path / sends),
            sends=sends,
            key=key,
            sender_key=lambda _: key.public_key(),
            may_serve=lambda *_: True,
        )

    def pump(end):
        def run(stop):
            end.link.start()
            while not stop.is_set():
                end.receive()
                end.flush()
                end.wait(0.1)
            end.link.stop()

        return in_thread(run)

    settings = "max_packet_size 131072\nmax_queued_messages 4\nmax_inflight_messages 2"
    with Mosquitto(tmp_path, settings) as broker:
        aggregator, site = endpoint("down", "up"), endpoint("up", "down")
        blob = aggregator.store.put(data)
        site.fetch("north", blob)
        with pump(aggregator), pump(site):
            wait_for(lambda: site.store.has(blob))
    assert site.store.read(blob) == data
    assert aggregator.bytes_sent["north"] < 1.5 * len(data)
