"""One end of the protocol: signed messages in and out, and files fetched and served.

One thread at a time may use it. Only `wait` and `wake` are free of that rule.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Collection
from itertools import takewhile

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from federation.errors import FederationError
from federation.wire.blobs import BlobStore
from federation.wire.download import Download
from federation.wire.envelope import CHUNK_BYTES, Chunk, decode_signed, encode_signed
from federation.wire.fields import Blob, Lane, Message
from federation.wire.flooding import FloodGuard
from federation.wire.link import Link
from federation.wire.messages import DOWN, UP, ChunkRequest
from federation.wire.topics import Direction, Topics

log = logging.getLogger(__name__)

_NOT_ENROLLED = "a sender that is not enrolled"


class Endpoint:
    """Signs and verifies messages, and moves files in chunks, over one `Link`."""

    def __init__(
        self,
        link: Link,
        topics: Topics,
        store: BlobStore,
        *,
        sends: Direction,
        key: Ed25519PrivateKey,
        sender_key: Callable[[str], Ed25519PublicKey | None],
        may_serve: Callable[[str, str], bool],
    ) -> None:
        """`sender_key` is given the topic's site, and `may_serve` that and a file's hash."""
        self.link = link
        self.store = store
        self._topics = topics
        self._sends: Direction = sends
        self._kinds = UP if sends == "down" else DOWN
        self._parallel = 8 if sends == "down" else 1
        self._key = key
        self._sender_key = sender_key
        self._may_serve = may_serve
        self._downloads: dict[tuple[str, str], Download] = {}
        self._lanes: dict[tuple[str, str], Lane | None] = {}
        self._chunk_requests: dict[tuple[str, str], tuple[int, ...]] = {}
        self.bytes_sent: Counter[str] = Counter()
        self.bytes_received: Counter[str] = Counter()
        self.rejected = 0
        self.last_rejection = ""
        self.public_key = key.public_key().public_bytes_raw()
        self.floods = FloodGuard()
        if sends == "down":
            link.admits = self._admits

    def _admits(self, topic: str) -> bool:
        site = topic.rpartition("/")[0].rpartition("/")[2]
        return self.floods.admits(site if self._sender_key(site) else _NOT_ENROLLED)

    def shut_out_floods(self, sites: Collection[str]) -> None:
        """Unsubscribe from muted sites, whose flood would fill this end's queue at the broker."""
        muted = self.floods.muted()
        heard = (self._topics.of("up", site, "+") for site in sites if site not in muted)
        self.link.listen_only_to(list(heard) if muted else None)

    def send(self, site: str, message: Message) -> None:
        topic = self._topics.of(self._sends, site, message.kind)
        self._publish(site, topic, encode_signed(self._key, topic, message))

    def _publish(self, site: str, topic: str, payload: bytes) -> None:
        self.bytes_sent[site] += len(payload)
        self.link.send(topic, payload)

    def fetch(self, site: str, blob: Blob, lane: Lane | None = None) -> None:
        """Fetch a file whose size the caller has checked. `receive` reports its arrival."""
        if (site, blob.sha256) not in self._downloads:
            self._downloads[site, blob.sha256] = Download(self.store, blob, site)
            self._lanes[site, blob.sha256] = lane

    def cancel_fetch(self, site: str, blob: Blob) -> None:
        """Stop fetching one file, and delete what has come of it."""
        if download := self._downloads.pop((site, blob.sha256), None):
            download.discard()

    def stop_fetching(
        self, keep: Callable[[Blob], bool] = lambda _: False, lane: Lane | None = None
    ) -> None:
        """Stop fetching the files of this `lane`, except those to `keep`."""
        for key, download in list(self._downloads.items()):
            if self._lanes[key] == lane and not keep(download.blob):
                self._downloads.pop(key).discard()
        self._lanes = {key: self._lanes[key] for key in self._downloads}

    def wait(self, seconds: float) -> None:
        self.link.wake.wait(seconds)
        self.link.wake.clear()

    def wake(self) -> None:
        self.link.wake.set()

    def receive(self) -> list[tuple[str, Message]]:
        """Verified messages and fetched blobs, each with its site."""
        received = []
        for topic, payload in self.link.receive():
            try:
                site, kind = self._topics.split(topic)
                if message := self._open(site, kind, topic, payload):
                    received.append((site, message))
            except FederationError as error:
                self.reject(f"a message on {topic[:200]!r} was refused: {error}")
        return received

    def reject(self, reason: str) -> None:
        self.rejected += 1
        # Logged ever more rarely, so that a noisy peer cannot fill the journal.
        if self.rejected <= 20 or self.rejected.bit_count() == 1:
            log.warning("%s (%d so far)", reason, self.rejected)
        self.last_rejection = reason

    def _open(self, site: str, kind: str, topic: str, payload: bytes) -> Message | None:
        key = self._sender_key(site)
        if key is None:
            raise FederationError("the site is not enrolled")
        self.bytes_received[site] += len(payload)
        if kind == "chunk":
            chunk = Chunk.from_bytes(payload)
            download = self._downloads.get((site, chunk.sha256))
            if download and download.take(chunk, time.monotonic()):
                return self._downloads.pop((site, chunk.sha256)).blob
            return None
        if kind not in self._kinds:
            raise FederationError("no such message goes in this direction")
        message = decode_signed(key, topic, payload, self._kinds[kind])
        if not isinstance(message, ChunkRequest):
            return message
        if self._may_serve(site, message.sha256):
            self._chunk_requests[site, message.sha256] = message.chunks
        return None

    def flush(self) -> None:
        """Ask for the next chunks, and serve those asked for as fast as the broker takes them."""
        if self.link.problem:
            return
        now = time.monotonic()
        # Downloads begin in their order here, so those that only queue need not be looked at.
        begun = takewhile(lambda download: download.has_begun, self._downloads.values())
        flowing = sum(download.is_flowing(now) for download in begun)
        for (site, _), download in self._downloads.items():
            if flowing >= self._parallel:
                break
            if request := download.next_request(now):
                self.floods.expect(site, len(request.chunks))
                self.send(site, request)
                flowing += 1
        while self._chunk_requests and self.link.has_room:
            site, digest = next(iter(self._chunk_requests))
            self._serve(site, digest, self._chunk_requests.pop((site, digest)))

    def _serve(self, site: str, digest: str, indexes: tuple[int, ...]) -> None:
        topic = self._topics.of(self._sends, site, "chunk")
        try:
            with (self.store.folder / digest).open("rb") as file:
                for index in indexes:
                    file.seek(index * CHUNK_BYTES)
                    if data := file.read(CHUNK_BYTES):
                        self._publish(site, topic, Chunk(digest, index, data).to_bytes())
        except FileNotFoundError:
            log.warning("File %s was asked for, but is gone", digest[:12])
