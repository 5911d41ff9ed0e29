"""The examples whose sums a site shares with the fleet, and those that it shared before.

The difference of two sums is the sum of what has changed. So the shared examples of a class follow
the labels only in steps of several examples, and no step shows a single one.
"""

import json
import logging
import threading
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load, save

from export.fleet_classifier import contributions_in
from federation.class_sums import MAX_EXAMPLES, NO_CONTRIBUTION
from federation.errors import FederationError
from federation.wire.blobs import BlobStore
from federation.wire.fields import Blob
from fileio.state_file import StateFile, VersionedState
from models.classifier import Examples
from models.folder import Manifest

log = logging.getLogger(__name__)

KEEP_CONTRIBUTIONS = 20
_ID_LENGTH = 16


def next_shared(
    shared: Examples, current: Examples, names: Collection[str], least: int
) -> Examples:
    """Choose the examples to share: each class of `names` is updated once `least` have changed.

    A class with under `least` examples is not shared at all.
    """
    classes = []
    for name in sorted({*shared.labels, *(set(current.labels) & set(names))}):
        old, new = _of_class(shared, name), _of_class(current, name)
        changes = len(
            {one.tobytes() for one in old.vectors} ^ {one.tobytes() for one in new.vectors}
        )
        follows = name in names and (changes >= least or min(len(old), len(new)) < least)
        if len(chosen := new if follows else old) >= least:
            classes.append(chosen)
    return Examples.join(classes)


def _of_class(examples: Examples, name: str) -> Examples:
    """At most `MAX_EXAMPLES`, by their checksums, so that the order of labelling plays no part."""
    own = examples[[label == name for label in examples.labels]]
    return own[np.argsort([zlib.crc32(one.tobytes()) for one in own.vectors])[:MAX_EXAMPLES]]


class _State(VersionedState):
    shared: Blob | None = None
    """Of every class, also those that the fleet does not ask for just now."""
    offered: tuple[Blob, ...] = ()
    """Earlier contributions, the newest first."""


class Contributions:
    """The examples behind the sums that a site has shared, on disk and safe from any thread."""

    def __init__(self, folder: Path) -> None:
        self._store = BlobStore(folder / "contributions")
        self._file = StateFile(folder / "contributions.json", _State())
        self._lock = threading.RLock()

    @property
    def shared(self) -> Examples:
        with self._lock:
            return self._read(self._file.value.shared)

    def offer(self, shared: Examples, names: Sequence[str], live: Manifest) -> tuple[str, Examples]:
        """Keep `shared`, and return the contribution for `names` with its id."""
        examples = shared[[label in names for label in shared.labels]]
        with self._lock:
            blob, earlier = self._put(examples), self._file.value.offered
            offered = list(dict.fromkeys([blob, *earlier] if blob else earlier))
            in_use = [one for one in offered[KEEP_CONTRIBUTIONS:] if _is_in(live, one)]
            kept = *offered[:KEEP_CONTRIBUTIONS], *in_use
            state = _State(shared=self._put(shared), offered=kept)
            if state != self._file.value:
                self._file.save(state)
                self._store.sweep([*kept, *filter(None, [state.shared])])
        return blob.sha256[:_ID_LENGTH] if blob else NO_CONTRIBUTION, examples

    def part_of(self, manifest: Manifest) -> Examples:
        """This site's examples in a model's sums, as far as they are still kept."""
        with self._lock:
            found = (one for one in self._file.value.offered if _is_in(manifest, one))
            return self._read(next(found, None))

    def _put(self, examples: Examples) -> Blob | None:
        if not len(examples):
            return None
        labels = np.frombuffer(json.dumps(examples.labels).encode(), np.uint8)
        return self._store.put(save({"vectors": examples.vectors, "labels": labels}))

    def _read(self, blob: Blob | None) -> Examples:
        if blob:
            try:
                tensors = load(self._store.read(blob))
                return Examples(tensors["vectors"], tuple(json.loads(tensors["labels"].tobytes())))
            except FederationError as error:
                log.warning("Examples that were shared with the fleet are lost: %s", error)
        return Examples.join([])


def _is_in(manifest: Manifest, contribution: Blob) -> bool:
    return contribution.sha256[:_ID_LENGTH] in contributions_in(manifest)
