"""The folder of each release, and the state that it stored."""

import json
import tarfile
from pathlib import Path

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/state.tar.xz"))
# A kept state grows old, and clean-up must leave it whole.
FOR_EVER = {f"keep_{what}_days": 1e5 for what in ("passed_images", "failed_images", "records")}


def unpack_state(release, folder):
    """Unpack a release's state, and return what its services answered before they stopped."""
    with tarfile.open(release / "state.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((release / "expected.json").read_text())
