"""A fleet whose labels do not suit its network moves to one that does."""

import json
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.numpy
from playwright.sync_api import expect

from aggregator.records import Records
from aggregator.releases import child_jobs
from aggregator.releases.registry import Registry
from aggregator.rounds.evaluation import EvaluationReport
from aggregator.web.app import serving
from boards.boxes import Boxes
from boards.samples import Sample
from federation.update import UpdateRefused
from federation.wire.blobs import BlobStore
from models.folder import STARTER, ModelFolder
from models.framing import ONE_PASS
from models.training.network_choice import SIZE_COUNTS, Misfit, count_sizes
from rig.mosquitto import wait_for
from rig.sites import ScriptedSite, made_up_counts
from tests.support.browser import agree, chromium, new_page
from tests.support.federation import needs_mosquitto, running_federation, starter_with

pytestmark = needs_mosquitto

FIRST = ModelFolder.open(STARTER).manifest


class Sized(ScriptedSite):
    """Its 40 held-out defects are all `side` pixels across."""

    def evaluate(self, request, cancelled):
        result = super().evaluate(request, cancelled)
        board = Sample(Path("none.jpg"), Boxes.of([0, 0, self.side, self.side], ["short"]))
        report = json.loads(result.data) | {"sizes": count_sizes(FIRST, [board] * 40)}
        return replace(result, data=json.dumps(report).encode())


class InThisProcess:
    def __init__(self, call):
        self.result, self.wait, self.cancel = call, lambda _: True, lambda: None


@pytest.fixture
def fleet(tmp_path, monkeypatch, backbone):
    """Its networks are real, but its candidates have the starter's graphs, which nobody opens."""

    def export(like, weights, out, **changes):
        del changes["golden_graph"]
        changes.pop("thresholds", None)
        return starter_with(out, safetensors.numpy.load(weights)).updated(**changes).path

    monkeypatch.setattr(child_jobs, "export", export)
    for module in ("registry", "model_changes"):
        monkeypatch.setattr(f"aggregator.releases.{module}.Job", InThisProcess)
    with running_federation(tmp_path) as federation:
        federation.sites = [
            federation.start_site(name, kind=Sized, side=side)
            for name, side in (("north", 16), ("south", 200))
        ]
        yield federation


def outcomes(aggregator):
    return [record["outcome"] for record in reversed(aggregator.status()["rounds"])]


def test_it_moves_through_the_gate_says_so_and_can_be_rolled_back(fleet):
    north, rounds = fleet.sites[0], {"new_labels": 1}
    fleet.start_aggregator(rounds, gate={"approval": "never"})
    wait_for(lambda: len(north.requests) > 1)
    north.may_train.clear()
    fleet.stop("aggregator")
    aggregator = fleet.start_aggregator(rounds, gate={"approval": "never"})
    with serving(aggregator) as url, chromium() as browser, new_page(browser) as page:
        page.goto(url)
        expect(page.locator("#misfit")).to_contain_text("do not suit yolov8-pcb: most defects are")
        expect(page.locator("#misfit")).to_contain_text("yolov8-resnet suits them. It is being")
        north.may_train.set()
        waiting = wait_for(lambda: aggregator.status()["waiting"], 120)
        assert outcomes(aggregator) == ["released", *["refused"] * 3, "awaiting_approval"]
        assert [one.architecture for one in north.requests[:2]] == ["yolov8-pcb", "yolov8-resnet"]
        assert north.requests[-1].framing == {"method": "one-pass"}
        assert "has not learnt missing_hole" in waiting["reason"]
        expect(page.locator("#waiting")).to_contain_text("The new network needs approval")
        page.get_by_role("button", name="Approve").click()
        agree(page)
        expect(page.locator("#figures")).to_contain_text("yolov8-resnet")
        expect(page.locator("#misfit")).to_be_hidden()
        assert len(outcomes(aggregator)) == 5

        aggregator.roll_back(None, "ana")
        assert fleet.run_round()["outcome"] == "released"
        assert north.requests[-1].architecture == "yolov8-pcb"
        expect(page.locator("#misfit")).to_contain_text("again after 40 more held-out defects")


def test_a_new_network_that_stays_worse_is_given_up(fleet):
    for site in fleet.sites:
        site.found = (10, 30)
    aggregator = fleet.start_aggregator({"new_labels": 1})
    wait_for(lambda: "returns to the release" in fleet.latest_round().get("reason", ""), 120)
    assert outcomes(aggregator) == ["refused"] * 7
    fleet.run_round()
    assert fleet.sites[0].requests[-1].architecture == FIRST.architecture
    assert [release["sequence"] for release in aggregator.status()["releases"]] == [1]


def test_it_stays_on_its_network_if_told_to(fleet):
    aggregator = fleet.start_aggregator({"change_network": False})
    for _ in range(2):
        assert fleet.run_round()["outcome"] == "released"
    assert aggregator.status()["misfit"]["rounds"] is None


def test_a_class_added_during_the_move_reaches_both_networks(tmp_path, monkeypatch, backbone):
    monkeypatch.setattr("aggregator.releases.registry.Job", InThisProcess)
    with closing(Records(tmp_path)) as records:
        registry = Registry(tmp_path, records, BlobStore(tmp_path / "blobs"), STARTER)
        misfit, classes = Misfit("yolov8-resnet", 0.5, ONE_PASS, "", 20), (*FIRST.classes, "stain")
        weights = child_jobs.untrained_weights(misfit.architecture, FIRST.classes)
        registry.change_network(misfit, weights)
        registry.publish_classes(registry.start_class_export(classes).result())
        exported = registry.start_export(registry.state.global_model.weights, classes).result()
    release, candidate = registry.manifest, ModelFolder.open(exported).manifest
    assert (release.architecture, release.parent, release.classes) == ("yolov8-pcb", None, classes)
    assert (candidate.architecture, candidate.classes) == ("yolov8-resnet", classes)
    assert (candidate.scale, candidate.framing) == (0.5, ONE_PASS)


@pytest.mark.parametrize("sizes", [[41], [-1], [0.5], ["1"], 7])
def test_counts_by_size_that_no_hold_out_could_give_are_refused(sizes):
    if isinstance(sizes, list):
        sizes = 2 * [*sizes, *[0] * (SIZE_COUNTS // 2 - 1)]
    counts = made_up_counts(30).to_json()
    data = json.dumps({"candidate": counts, "release": counts, "sizes": sizes}).encode()
    with pytest.raises(UpdateRefused):
        EvaluationReport.read("north", data, FIRST.classes)
