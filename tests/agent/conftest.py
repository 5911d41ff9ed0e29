import shutil

import pytest

from tests.support.station import running_station
from tests.support.teaching import teach


@pytest.fixture
def prompt_teaching(monkeypatch, backbone):
    monkeypatch.setattr("agent.products.teacher.DEBOUNCE_SECONDS", 0.2)


@pytest.fixture(scope="session")
def _taught_state(tmp_path_factory, backbone):
    folder = tmp_path_factory.mktemp("taught")
    with running_station(folder) as running:
        teach(running)
        # With the station's own pause, uploads that follow each other are taught in one run.
        assert len(running.get("/api/products/default/references")["references"]) == 1
    return folder / "state"


@pytest.fixture
def taught_folder(tmp_path, _taught_state):
    """For `running_station`: its product `default` has been taught from four good boards."""
    shutil.copytree(_taught_state, tmp_path / "state")
    return tmp_path
