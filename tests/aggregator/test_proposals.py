"""A new name, from the station that proposes it to the class that trains."""

import pytest

from agent.learning.job_runner import JobRunner
from federation.errors import FederationError
from rig.mosquitto import wait_for
from tests.support.federation import needs_mosquitto, running_federation
from tests.support.station import running_station, stored

pytestmark = needs_mosquitto


@pytest.fixture
def federation(tmp_path):
    """With real exports, as a real station opens them."""
    with running_federation(tmp_path) as running:
        yield running


def label(running, name):
    board = stored(running.station.store, "fail", [("unknown", 100, 100)]).to_json()
    running.label(board, [{"label": name, "xyxy": [100, 100, 120, 120]}], new_names=True)


def states(running):
    return {one["name"]: one["state"] for one in running.get("/api/names")["names"][7:]}


def test_only_what_an_admin_sends_leaves_and_each_answer_comes_back(federation, tmp_path):
    aggregator = federation.start_aggregator(rounds={"min_sites": 2})
    learning = federation.deployment.enrol("line-1") | {"heartbeat_seconds": 0.2}
    with running_station(tmp_path, learning=learning) as running:
        for name in ("secret_process", "splash", "sliver", "dust"):
            label(running, name)
        for name in ("splash", "sliver", "dust"):
            running.send("POST", "/api/names/propose", {"name": name})
        proposals = wait_for(lambda: len(found := aggregator.status()["proposals"]) == 3 and found)
        assert proposals[0] == {"name": "dust", "sites": ["line-1"]}
        assert "secret_process" not in str(aggregator.status())

        aggregator.answer_proposal("dust", None, "ana")
        aggregator.answer_proposal("sliver", "Spur", "ana")
        aggregator.answer_proposal("splash", "splash", "ana")
        with pytest.raises(FederationError, match="no site is waiting"):
            aggregator.answer_proposal("dust", "dust", "ana")
        wanted = {"dust": "declined", "secret_process": "proposed", "splash": "class"}
        wait_for(lambda: states(running) == wanted)
        assert aggregator.status()["round_requested"] and not aggregator.status()["proposals"]
        trained = [
            one.sample.boxes.labels for one in running.station.learning_port.labelled_boards()
        ]
        assert trained[1:3] == [("splash",), ("spur",)]

        wait_for(lambda: not aggregator.status()["sites"][0]["proposals"])
        running.send("POST", "/api/names/propose", {"name": "dust"})
        wait_for(lambda: aggregator.status()["proposals"])


def test_a_station_alone_takes_a_name_up_and_trains_its_earlier_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(JobRunner, "run", lambda _self, _activity, call, _cancelled: call())
    trained, train_job = [], JobRunner.train_job
    monkeypatch.setattr(
        JobRunner, "train_job", lambda *a, **k: trained.append(train_job(*a, **k)) or trained[-1]
    )
    alone = {"new_class_boards": 3, "new_labels": 2, "pause_seconds": 0, "steps": 1}
    learning = {"int8": False, "alone": alone, "hold_out": {"share": 1e-9}}
    with running_station(tmp_path, learning=learning) as running:
        for _ in range(2):
            label(running, "splash")
        assert wait_for(lambda: trained)[0][0].samples == []
        assert states(running) == {"splash": "proposed"}
        label(running, "splash")
        wait_for(lambda: running.get("/api/model")["rounds"])
        assert states(running) == {"splash": "class"}
        assert [one.boxes.labels for one in trained[-1][0].samples] == [("splash",)] * 3
