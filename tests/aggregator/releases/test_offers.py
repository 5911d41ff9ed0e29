"""Moving a running fleet to another model."""

import json

import pytest

from export.folder import export_folder
from federation.errors import FederationError
from federation.worker import TaskResult
from models.folder import STARTER, WEIGHTS, ModelFolder
from models.framing import ONE_PASS
from models.networks.building import initial_weights
from rig.mosquitto import wait_for
from rig.sites import ScriptedSite, made_up_counts
from tests.support.federation import needs_mosquitto

pytestmark = needs_mosquitto

FIRST = ModelFolder.open(STARTER).manifest


def other_model(folder, classes):
    facts = {"architecture": "yolov5n", "scale": 0.5, "framing": ONE_PASS, "thresholds": {}}
    return export_folder(initial_weights("yolov5n", classes), folder, classes=classes, **facts)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return other_model(tmp_path_factory.mktemp("offered"), ("void", "short"))


def offer(federation, model):
    number = federation.latest_round()["number"] + 1
    federation.aggregator.offer(model.manifest, (model.path / WEIGHTS).read_bytes(), "ana")
    wait_for(lambda: federation.latest_round()["number"] == number)
    return federation.wait_ended()


def next_request(federation, site):
    """What the next round asks a site to train. The round is left open."""
    count = len(site.requests)
    site.may_train.clear()
    federation.open_round()
    request = wait_for(lambda: site.requests[count:])[0]
    return request.architecture, request.classes, request.scale, request.framing


def test_rounds_go_on_from_a_model_that_passes_and_a_rollback_brings_the_old_one_back(
    federation, model
):
    north, _ = (federation.start_site(name) for name in ("north", "south"))
    aggregator = federation.start_aggregator()
    record = offer(federation, model)
    assert (record["outcome"], record["trigger"]) == ("released", "offered by ana")
    assert wait_for(lambda: north.releases[1:])[0].model.id == model.manifest.id
    with pytest.raises(FederationError, match="already the fleet's"):
        offer(federation, model)

    federation.stop("aggregator")
    aggregator = federation.start_aggregator()
    moved = ("yolov5n", ("void", "short"), 0.5, {"method": "one-pass"})
    assert next_request(federation, north) == moved
    assert north.requests[-1].global_weights.sha256 == model.manifest.hashes[WEIGHTS]

    aggregator.roll_back(None, "ana")
    assert next_request(federation, north) == (FIRST.architecture, FIRST.classes, 1, {})
    assert north.requests[-1].global_weights.sha256 == FIRST.hashes[WEIGHTS]


def test_a_refused_offer_costs_the_global_model_nothing(federation, model):
    sites = [federation.start_site(name, found=(10, 30)) for name in ("north", "south")]
    federation.start_aggregator()
    assert federation.run_round()["outcome"] == "refused"
    state = federation.aggregator._coordinator.registry.state
    before = state.model_dump()
    assert "below the best release" in offer(federation, model)["reason"]
    assert state.model_dump() == before
    assert [len(site.releases) for site in sites] == [1, 1]


class HasSpurs(ScriptedSite):
    def evaluate(self, request, cancelled):
        counts = {"candidate": 0, "release": 30}
        report = {
            role: (made_up_counts(30) + made_up_counts(found, label="spur")).to_json()
            for role, found in counts.items()
        }
        return TaskResult(json.dumps(report).encode())


def test_giving_up_a_class_takes_a_person_and_no_round_overtakes_them(federation, model):
    north, _ = (federation.start_site(name, kind=HasSpurs) for name in ("north", "south"))
    aggregator = federation.start_aggregator(gate={"approval": "never"})
    record = offer(federation, model)
    assert record["outcome"] == "awaiting_approval"
    assert "no class for the hold-out's spur" in record["reason"]
    north.may_train.clear()
    aggregator.open_round()
    with aggregator._changing() as coordinator:
        coordinator.step([])
    assert federation.latest_round()["number"] == record["number"]
    aggregator.approve(model.manifest.id, "ana")
    assert wait_for(lambda: north.requests)[0].classes == ("void", "short")


def test_an_offer_waits_for_a_site_across_a_restart_and_bad_weights_change_nothing(
    federation, model
):
    federation.deployment.enrol("north")
    aggregator = federation.start_aggregator()
    with pytest.raises(FederationError, match="do not match"):
        aggregator.offer(model.manifest, b"other weights", "ana")
    mislabelled = model.manifest.model_copy(update={"architecture": "yolov8n"})
    aggregator.offer(mislabelled, (model.path / WEIGHTS).read_bytes(), "ana")
    federation.stop("aggregator")
    aggregator = federation.start_aggregator()
    assert aggregator.status()["offered"] == model.manifest.id
    federation.start_site("north")
    assert "cannot be exported: the weights are not those of" in federation.wait_ended()["reason"]
    assert aggregator.status()["architecture"] == FIRST.architecture
