"""A release's own code, packed beside its state so that running it needs no git history."""

import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/state.tar.xz"))
PACKAGES = ("agent", "aggregator", "boards", "export", "fedaoi", "federation", "models", "service")
STARTER = "models/starter/"
# The aggregator's first release is the starter model, so these files need not be stored twice.
STARTER_IN_STATE = "aggregator/releases/1/"
SHARED_WITH_STATE = ("weights.safetensors", "model.onnx", "golden.onnx")
# A kept state grows old, and clean-up must leave it whole.
FOR_EVER = {f"keep_{what}_days": 1e5 for what in ("passed_images", "failed_images", "records")}


def pack(commit, release):
    command = ["git", "-C", ROOT, "archive", commit, *PACKAGES]
    tree = io.BytesIO(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    with (
        tarfile.open(fileobj=tree) as source,
        tarfile.open(release / "source.tar.xz", "w:xz", pax_headers=source.pax_headers) as archive,
    ):
        for entry in source:
            if entry.isfile() and entry.name.removeprefix(STARTER) not in SHARED_WITH_STATE:
                archive.addfile(entry, source.extractfile(entry))


def unpack(release, folder):
    """Returns the environment in which `python -P -m fedaoi` runs that release's code."""
    with tarfile.open(release / "source.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    hashes = json.loads((folder / STARTER / "manifest.json").read_text())["hashes"]
    with tarfile.open(release / "state.tar.xz") as state:
        for name in SHARED_WITH_STATE:
            data = state.extractfile(STARTER_IN_STATE + name).read()
            assert hashlib.sha256(data).hexdigest() == hashes[name], f"{name} is not the starter's"
            (folder / STARTER / name).write_bytes(data)
    return environment_of(folder)


def unpack_state(release, folder):
    """Returns what its services answered before they stopped."""
    with tarfile.open(release / "state.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((release / "expected.json").read_text())


def environment_of(code):
    """The packages come from `code`, and `tests`, which no release holds, from this checkout."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (code, ROOT)))}


def run_python(environment, *arguments):
    command = [sys.executable, "-P", *map(str, arguments)]
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout
