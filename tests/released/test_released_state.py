"""What a released version wrote must open, whole, in every later one."""

import hashlib
import json
from contextlib import closing

import httpx
import pytest

from agent.config import AgentConfig
from agent.run import running_agent
from agent.store import Store
from aggregator.config import AggregatorConfig
from aggregator.service import Aggregator
from aggregator.web.app import serving
from models.folder import ModelFolder
from models.inspector import Inspector
from rig.deployment import Deployment, in_thread
from rig.line import specimen
from rig.mosquitto import Mosquitto, wait_for
from tests.released.releases import FOR_EVER, RELEASES, unpack_state
from tests.support.federation import needs_mosquitto

WEB = {"port": 0, "sign_in": True}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def expected(request, tmp_path):
    """What the release answered, less two keys that only repeated others and have been dropped."""
    answers = unpack_state(request.param, tmp_path)
    answers["products"].pop("source", None)
    for label in (label for board in answers["boards"] for label in board["labels"]):
        if "covered" in label:
            label["annotated_classes"] = label.pop("covered")
    return answers


def as_then(now, then):
    """Without the fields that later versions have added."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_then(now[key], value) for key, value in then.items() if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(as_then, now, then))
    return now


def assert_serves(http, path, then):
    assert as_then(http.get(path).raise_for_status().json(), then) == then


def signed_in(url, expected, service):
    token = {"Authorization": f"Bearer {expected['tokens'][service]}"}
    http = httpx.Client(base_url=url, timeout=60, trust_env=False)
    assert http.get("/api/status").status_code == 401
    assert http.get("/api/status", headers=token).is_success
    http.post("/api/session", json={"name": "ana", "password": expected["password"]})
    return closing(http)


def test_the_first_release_is_here():
    assert "0.1.0" in [path.name for path in RELEASES]


def test_every_model_loads_and_finds_defects(expected, tmp_path):
    models = [ModelFolder.open(path.parent) for path in tmp_path.rglob("manifest.json")]
    assert {model.manifest.id for model in models} == {
        release["model"] for release in expected["fleet"]["releases"]
    }
    assert tmp_path / "model" in [model.path for model in models]
    for model in models:
        assert model.load_weights()
        assert Inspector(model, 1).inspect_bytes(specimen(1).data, "board").verdict == "fail"


def test_results_still_wait_and_the_labels_copies_can_rebuild_the_labels(expected, tmp_path):
    def labels(store):
        return [(board.source, board.sample.boxes.to_json()) for board in store.labels.labelled()]

    with closing(Store(tmp_path / "station")) as store:
        waiting = [json.loads(message.payload)["uid"] for _, message in store.outbox.after(0, 99)]
        assert waiting[-3:] == [board["uid"] for board in expected["boards"][2::-1]]
        before, renamings = labels(store), store.names.successors
    for path in (tmp_path / "station").glob("station.db*"):
        path.unlink()
    with closing(Store(tmp_path / "station")) as store:
        store.labels.reconcile_copies()
        for name, successor in renamings.items():  # a copy has the name that was given
            store.names.set_successors(name, {name: successor}, "ana")
        assert labels(store) == before != []


@needs_mosquitto
def test_both_services_start_serve_everything_and_know_each_other(expected, tmp_path):
    with Mosquitto(tmp_path) as broker:
        deployment = Deployment(tmp_path, broker.port)
        fleet = Aggregator(AggregatorConfig.model_validate(deployment.aggregator_settings(web=WEB)))
        station = {
            "name": "line",
            "state_dir": tmp_path / "station",
            "inspection": {"threads": 1, "runtime": "onnxruntime"},
            "storage": FOR_EVER | {"min_free_mb": 0},
            "web": WEB,
            "learning": deployment.enrol("line"),
        }
        with (
            serving(fleet) as url,
            in_thread(fleet.run),
            running_agent(AgentConfig.model_validate(station)) as agent,
            signed_in(url, expected, "aggregator") as fleet_http,
            signed_in(agent.url, expected, "station") as http,
        ):
            assert len(http.get("/api/boards").json()["boards"]) == len(expected["boards"])
            for board in expected["boards"]:
                assert_serves(http, f"/api/boards/{board['id']}", board)
            for path, digest in expected["pictures"].items():
                assert hashlib.sha256(http.get(path).content).hexdigest() == digest
            # Sources come from the config, which is not the release's here.
            sources = {"sources": {"": {"kind": "upload", "is_camera": False}}}
            assert_serves(http, "/api/products", expected["products"] | sources)
            assert_serves(http, "/api/model", expected["model"])
            assert_serves(fleet_http, "/api/status", expected["fleet"])
            for route, answer in expected.get("routes", {}).items():
                assert_serves(http, route, answer)

            board = http.post("/api/inspect", content=specimen(1).data).json()
            assert (board["verdict"], board["product"]) == ("fail", "Mk 2")
            assert board["model"] == expected["model"]["live"]["id"]
            # Each hears the other only if all four keys still load and match.
            wait_for(lambda: agent.learning.status()["aggregator_heard_seconds_ago"])
            wait_for(lambda: fleet.status()["sites"][0]["online"])
            assert fleet.alarms() == {} and fleet.status()["messages_rejected"] == 0
