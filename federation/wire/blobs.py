"""Files named by their SHA-256: weights, updates, evaluation reports and the parts of a model."""

import hashlib
import shutil
import uuid
from collections.abc import Collection, Mapping
from pathlib import Path

from federation.errors import FederationError
from federation.wire.fields import Blob
from fileio.atomic import commit_file, sync
from fileio.hashing import file_hash


class BlobStore:
    """A content-addressed store in one folder."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder

    def path(self, blob: Blob) -> Path:
        return self.folder / blob.sha256

    def has(self, blob: Blob) -> bool:
        return self.path(blob).exists()

    def put(self, data: bytes) -> Blob:
        blob = Blob(sha256=hashlib.sha256(data).hexdigest(), size=len(data))
        if self.has(blob) and file_hash(self.path(blob)) == blob.sha256:
            return blob  # so that a service can start on a full disk
        partial = self.folder / f"{blob.sha256}.{uuid.uuid4().hex}.part"
        try:
            partial.write_bytes(data)
            commit_file(partial, self.path(blob))
        finally:
            partial.unlink(missing_ok=True)
        return blob

    def put_files(self, folder: Path, names: Collection[str]) -> dict[str, Blob]:
        return {name: self.put((folder / name).read_bytes()) for name in names}

    def read(self, blob: Blob) -> bytes:
        """A damaged file is removed, so that it is fetched again where it can be."""
        path = self.path(blob)
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            raise FederationError(f"{path} is missing") from None
        if hashlib.sha256(data).hexdigest() != blob.sha256:
            path.unlink(missing_ok=True)
            raise FederationError(f"{path} was damaged on disk")
        return data

    def copy_to(self, files: Mapping[str, Blob], folder: Path) -> Path:
        """Make `folder` hold copies of exactly these files."""
        partial = folder.with_name(f".{folder.name}.part")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        for name, blob in files.items():
            (partial / name).write_bytes(self.read(blob))
            sync(partial / name)
        shutil.rmtree(folder, ignore_errors=True)
        commit_file(partial, folder)
        return folder

    def sweep(self, keep: Collection[Blob]) -> None:
        """Remove everything else, part-fetched files included."""
        digests = {blob.sha256 for blob in keep}
        for path in self.folder.iterdir():
            if path.name.partition(".")[0] not in digests:
                path.unlink(missing_ok=True)
