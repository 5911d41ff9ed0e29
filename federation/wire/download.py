"""Fetching one file in chunks. The receiver asks for each batch, so nothing queues up unasked."""

import math
import os
from itertools import islice

from federation.errors import FederationError
from federation.wire.blobs import BlobStore
from federation.wire.envelope import CHUNK_BYTES, Chunk
from federation.wire.fields import Blob
from federation.wire.messages import MAX_BATCH, ChunkRequest
from fileio.atomic import commit_file
from fileio.hashing import file_hash

MIN_TIMEOUT = 1.0
MAX_TIMEOUT = 30.0
RETRY_SIZE_EVERY = 100


class Download:
    """One file on its way into the store.

    The batch halves on a loss and grows again by one, to fit the broker's queue. The part file ends
    in one flag byte a chunk, so a download also outlives a restart.
    """

    def __init__(self, store: BlobStore, blob: Blob, site: str) -> None:
        self.blob = blob
        self._target = store.path(blob)
        self._partial = store.folder / f"{blob.sha256}.{site}.part"
        self._count = math.ceil(blob.size / CHUNK_BYTES)
        self._missing = self._read_missing()
        self._asked: list[int] = []
        self._batch = MAX_BATCH
        self._lossy_batch = MAX_BATCH + 1
        self._clean_batches = 0
        self._timeout = MIN_TIMEOUT
        self._heard_at = -math.inf

    def _read_missing(self) -> dict[int, None]:
        """The chunks that the part file lacks, as an ordered set."""
        flags = b""
        if self._partial.exists():
            with self._partial.open("rb") as file:
                file.seek(self.blob.size)
                flags = file.read(self._count)
        missing = [index for index in range(self._count) if flags[index : index + 1] != b"\1"]
        return dict.fromkeys(missing or [0])

    def discard(self) -> None:
        self._partial.unlink(missing_ok=True)

    @property
    def has_begun(self) -> bool:
        """Whether any chunk has been asked for."""
        return self._heard_at > -math.inf

    def is_flowing(self, now: float) -> bool:
        return bool(self._asked) and now - self._heard_at < MIN_TIMEOUT

    def next_request(self, now: float) -> ChunkRequest | None:
        if self._asked:
            if now - self._heard_at < self._timeout:
                return None
            self._resize(lost=True)
            self._timeout = min(MAX_TIMEOUT, 2 * self._timeout)
        self._asked = list(islice(self._missing, self._batch))
        self._heard_at = now
        return ChunkRequest(sha256=self.blob.sha256, chunks=tuple(self._asked))

    def take(self, chunk: Chunk, now: float) -> bool:
        """Write a chunk, and say whether the file is now whole and in the store."""
        start = chunk.index * CHUNK_BYTES
        if chunk.index not in self._missing:
            return False
        if len(chunk.data) != min(CHUNK_BYTES, self.blob.size - start):
            raise FederationError(f"chunk {chunk.index} has the wrong size")
        with os.fdopen(os.open(self._partial, os.O_RDWR | os.O_CREAT, 0o644), "r+b") as file:
            file.seek(start)
            file.write(chunk.data)
            file.seek(self.blob.size + chunk.index)
            file.write(b"\1")
        del self._missing[chunk.index]
        self._adapt(chunk.index, now)
        if self._missing:
            return False
        self._finish()
        return True

    def _adapt(self, index: int, now: float) -> None:
        waited = max(4 * (now - self._heard_at), self._timeout / 2)
        self._timeout = min(MAX_TIMEOUT, max(MIN_TIMEOUT, waited))
        self._heard_at = now
        # Chunks come in the order asked, so the last one shows at once whether any were lost.
        if self._asked and index == self._asked[-1]:
            self._resize(lost=any(asked in self._missing for asked in self._asked))
            self._asked = []

    def _resize(self, lost: bool) -> None:
        if lost:
            self._lossy_batch, self._clean_batches = self._batch, 0
            self._batch = max(1, self._batch // 2)
            return
        self._clean_batches += 1
        # A full queue drops a batch's tail, which costs a timeout, so that size is seldom retried.
        if self._batch + 1 < self._lossy_batch or self._clean_batches % RETRY_SIZE_EVERY == 0:
            self._batch = min(MAX_BATCH, self._batch + 1)

    def _finish(self) -> None:
        self._missing = dict.fromkeys(range(self._count))
        os.truncate(self._partial, self.blob.size)
        if file_hash(self._partial) != self.blob.sha256:
            self._partial.unlink()
            # Start again, but only after a pause: the sender's copy may be the bad one.
            self._asked, self._timeout = [0], 4 * MIN_TIMEOUT
            raise FederationError(f"file {self.blob.sha256[:12]} does not match its hash")
        commit_file(self._partial, self._target)
