import os
import re
from pathlib import Path

import pytest

# Tests train on tiny batches beside real servers, where more threads only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"

ROOT = Path(__file__).parent.parent

# What makes a test slow is what it starts: a process, a broker, a station, a browser or a network.
# So `--quick` leaves out each file that imports the means to, without paying for its imports, and
# each test that is given them by a fixture. Anything else that is slow is marked by hand.
SLOW_IMPORTS = re.compile(
    r"""^\s*(from|import)\ (
        subprocess | torch | playwright | export | rig | benchmarks | agent\.run | models\.training
        | tests\.released\.surface\ import\ .*services
        | tests\.support\.(browser|federation|gige|naming|provisioned|python|references|studies)
        | tests\.support\.(teaching|traffic|ultralytics_files|\w+\ import\ .*starter)
    )\b | \brunning_station\b""",
    re.MULTILINE | re.VERBOSE,
)
SLOW_FIXTURES = {"backbone", "federation", "fleet", "shared_data"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the slow tests")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and collection_path.match("test_*.py"):
        return bool(SLOW_IMPORTS.search(collection_path.read_text())) or None
    return None


def pytest_collection_modifyitems(config, items):
    def is_slow(item):
        return item.get_closest_marker("slow") or SLOW_FIXTURES.intersection(item.fixturenames)

    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if is_slow(item)])
        items[:] = [item for item in items if not is_slow(item)]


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
