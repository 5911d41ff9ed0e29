import os
from pathlib import Path

import pytest

# Tests train on tiny batches beside real servers, where more threads only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("FEDAOI_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"public data is not at {folder}; set FEDAOI_DATA")
    return folder


@pytest.fixture(scope="session")
def backbone():
    """The pretrained weights that teaching needs. The first run downloads them."""
    from models.reference import fetch_backbone

    return fetch_backbone()
