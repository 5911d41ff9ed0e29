"""A fleet is never upgraded all at once, so each release federates with today's code, both ways.

The round also leaves today's service with something to show, which is held against the release's.
"""

import pytest

from rig.line import specimen
from tests.released.fleet import running_fleet
from tests.released.source import RELEASES, ROOT, environment_of, run_python, unpack
from tests.released.surface import pinned, services


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def released(release, tmp_path_factory):
    code = tmp_path_factory.mktemp("released")
    environment = unpack(release, code)
    assert run_python(environment, "-c", "import agent; print(agent.__file__)").startswith(
        str(code)
    )
    return environment


@pytest.fixture(scope="module", params=["station", "aggregator"], ids="new-{}".format)
def upgraded(request):
    return request.param


@pytest.fixture(scope="module")
def fleet(upgraded, released, tmp_path_factory):
    """After one round."""
    today = environment_of(ROOT)
    environments = (today, released) if upgraded == "station" else (released, today)
    with running_fleet(tmp_path_factory.mktemp("fleet"), *environments) as fleet:
        fleet.complete_round()
        yield fleet


def test_a_round_is_trained_evaluated_released_and_installed(fleet):
    status, station = fleet.aggregator.daemon.get("/api/status"), fleet.station.daemon
    (record,), (new, first) = status["rounds"], status["releases"]
    assert record["updates"]["line"]["standing"] == "accepted"
    assert record["ballots"]["line"]["standing"] == "accepted"
    assert sum(record["accuracy"]["line"]["defects"].values()) > 0
    assert new["model"] == record["candidate"] != first["model"]
    board = station.http.post("/api/inspect", content=specimen(1).data).json()
    assert (board["verdict"], board["model"]) == ("fail", new["model"])
    assert status["messages_rejected"] == 0
    assert station.get("/api/model")["messages_rejected"] == 0


def test_the_upgraded_service_offers_all_that_the_release_did(fleet, upgraded, release):
    today = services.DESCRIBE[upgraded](fleet)
    assert list(services.broken(pinned(release, upgraded), today)) == []
