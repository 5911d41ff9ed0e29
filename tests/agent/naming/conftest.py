import shutil

import pytest

from tests.support.naming import LEARNING, learnt, name_faults
from tests.support.station import running_station


@pytest.fixture(scope="session")
def _named_state(tmp_path_factory, _taught_state):
    folder = tmp_path_factory.mktemp("named")
    shutil.copytree(_taught_state, folder / "state")
    with running_station(folder, learning=LEARNING) as running:
        name_faults(running, "splash", range(5))
        name_faults(running, "scratch", range(4))
        learnt(running)
    return folder / "state"


@pytest.fixture
def named_folder(tmp_path, _named_state):
    """For `running_station`: a taught product, with five splashes and four scratches named."""
    shutil.copytree(_named_state, tmp_path / "state")
    return tmp_path
