from pathlib import Path

import pytest

from federation.wire.blobs import BlobStore


def test_a_full_disk_leaves_no_part_file_and_refuses_only_what_is_new(tmp_path, monkeypatch):
    def no_space(path, _):
        path.touch()
        raise OSError(28, "No space left on device")

    store = BlobStore(tmp_path)
    blob = store.put(b"weights")
    monkeypatch.setattr(Path, "write_bytes", no_space)
    assert store.put(b"weights") == blob
    with pytest.raises(OSError, match="No space"):
        store.put(b"other weights")
    assert list(tmp_path.iterdir()) == [store.path(blob)]


def test_putting_a_file_again_mends_it(tmp_path):
    store = BlobStore(tmp_path)
    blob = store.put(b"weights")
    store.path(blob).write_bytes(b"rotten!")
    assert store.read(store.put(b"weights")) == b"weights"
