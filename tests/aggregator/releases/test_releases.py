"""The gate, approval, rollback and new classes, through a real Mosquitto."""

import json

import pytest

from federation.errors import FederationError
from federation.wire.envelope import encode_signed
from federation.wire.keys import read_private_key
from federation.worker import TaskDeclined
from models.networks.classes import CLASS_ROWS
from rig.mosquitto import wait_for
from tests.support.federation import needs_mosquitto

pytestmark = needs_mosquitto


@pytest.fixture
def sites(federation):
    return [federation.start_site(name) for name in ("north", "south")]


def test_refused_global_models_move_on_until_the_third_refusal_resets_them(federation, sites):
    federation.start_aggregator(strategy="fedavgm")
    for site in sites:
        site.found = (20, 30)
    records = [federation.run_round() for _ in range(4)]
    assert [record["outcome"] for record in records] == ["refused"] * 4
    assert "below the best release" in records[0]["reason"]
    assert ["model returns" in record["reason"] for record in records] == [0, 0, 1, 0]
    requests = sites[0].requests
    assert len({request.global_weights for request in requests[:3]}) == 3
    assert (
        requests[3].global_weights == requests[0].global_weights
        and requests[3].lineage > requests[2].lineage
    )
    # The same updates give the same candidate only if the server's momentum is gone too.
    assert records[3]["candidate"] == records[0]["candidate"]
    assert [release.sequence for release in sites[0].releases] == [1]


def test_a_global_model_that_no_site_can_train_from_is_reset_too(federation, sites):
    def decline(request, cancelled):
        raise TaskDeclined("training diverged")

    federation.start_aggregator()
    for site in sites:
        site.found = (20, 30)
    federation.run_round()
    sites[0].train = decline
    assert ["model returns" in federation.run_round()["reason"] for _ in range(2)] == [False, True]
    del sites[0].train
    federation.run_round()
    assert sites[1].requests[-1].global_weights == sites[1].requests[0].global_weights


def test_one_site_cannot_veto_and_no_figures_go_out_with_the_release(federation, sites):
    federation.start_site("contrary", found=(0, 40))
    aggregator = federation.start_aggregator()
    record = federation.run_round()
    assert record["outcome"] == "released" and "contrary dissenting" in record["reason"]
    release = wait_for(lambda: sites[0].releases[1:])[0]
    manifest = (federation.deployment.state_dir / "releases/2/manifest.json").read_text()
    assert json.loads(manifest)["metrics"] == {}
    assert not any("int8" in name for name in sites[0].releases[0].model.files)
    assert "contrary" not in manifest + release.model_dump_json() + repr(sites[0].results)
    assert json.loads(json.dumps(aggregator.status()))["releases"][0]["round"] == 1


def test_when_all_abstain_a_person_decides(federation, sites):
    aggregator = federation.start_aggregator(gate={"min_defects": 41})
    first = federation.run_round()
    assert first["outcome"] == "awaiting_approval"
    aggregator.reject(first["candidate"], "quality")
    with pytest.raises(FederationError, match="no candidate is waiting"):
        aggregator.approve(first["candidate"], "quality")
    second = federation.run_round()
    assert sites[0].requests[1].global_weights == sites[0].requests[0].global_weights

    federation.stop("aggregator")
    aggregator = federation.start_aggregator()
    with pytest.raises(FederationError, match=f"waiting is {second['candidate']}, not other"):
        aggregator.approve("other", "quality")
    assert aggregator.approve(second["candidate"], "quality") == 2
    release = wait_for(lambda: sites[1].releases[1:])[0]
    assert (release.model.id, release.trained_to_round) == (second["candidate"], 2)
    assert release.lost_rounds == sites[0].requests[1].lost_rounds == ((1, 1),)
    assert [r["outcome"] for r in aggregator.status()["rounds"]] == ["released", "refused"]


def test_a_rollback_is_a_new_number_for_an_old_model_and_old_numbers_are_refused(federation, sites):
    aggregator, north = federation.start_aggregator(), sites[0]
    with pytest.raises(FederationError, match="no earlier release"):
        aggregator.roll_back(None, "quality")
    for count in (2, 3):
        federation.run_round()
        wait_for(lambda n=count: north.releases[-1].sequence == n)
    north.may_train.clear()
    federation.open_round()
    with pytest.raises(FederationError, match="there is no release 9"):
        aggregator.roll_back(9, "quality")

    assert aggregator.roll_back(None, "quality") == 4
    assert federation.latest_round()["outcome"] == "abandoned"
    back = wait_for(lambda: north.releases[3:])[0]
    assert back.rollback and back.model == north.releases[1].model
    assert aggregator.roll_back(None, "quality") == 5
    assert wait_for(lambda: north.releases[4:])[0].model == north.releases[0].model

    topic, key = "fedaoi/down/north/release", federation.deployment.folder / "aggregator.key"
    sites[1].endpoint.link.send(
        topic, encode_signed(read_private_key(key), topic, north.releases[2])
    )
    wait_for(lambda: "release 3 is not after 5" in north.endpoint.last_rejection)
    federation.open_round()
    assert (
        wait_for(lambda: [o for o in north.requests if o.round == 4])[0].global_weights
        == north.requests[0].global_weights
    )
    assert len(north.releases) == 5
    assert north.releases[4].reissued == {back.model.id: 4, north.releases[0].model.id: 5}


def test_a_class_is_appended_between_rounds_and_the_others_keep_their_rows(federation, sites):
    aggregator, north = federation.start_aggregator(), sites[0]
    north.may_train.clear()
    federation.open_round()
    aggregator.add_class("Solder Bridge")
    for name in ("solder-bridge", "short", "large_fault", "Unknown", "", "a/b"):
        with pytest.raises(FederationError):
            aggregator.add_class(name)
    assert aggregator.status()["classes_requested"] == ["solder_bridge"]
    north.may_train.set()
    wait_for(lambda: aggregator.status()["classes"][-1] == "solder_bridge")

    before, after = federation.released_weights(2), federation.released_weights(3)
    for name, rows in before.items():
        grown = bool(CLASS_ROWS.search(name))
        assert (after[name][:-1] if grown else after[name]).tolist() == rows.tolist()
    assert federation.run_round()["outcome"] == "released"
    first, second = north.requests
    assert second.classes == (*first.classes, "solder_bridge")
    assert second.fingerprint != first.fingerprint

    aggregator.roll_back(1, "quality")
    assert federation.run_round()["outcome"] == "released"
    assert north.requests[-1].classes == first.classes


def test_old_files_go_and_damaged_ones_are_mended(federation, sites):
    federation.start_aggregator(keep_releases=2)
    state_dir = federation.deployment.state_dir
    for _ in range(2):
        federation.run_round()
    with pytest.raises(FederationError, match="older than keep_releases"):
        federation.aggregator.roll_back(1, "quality")
    federation.stop("aggregator")
    blobs = list((state_dir / "blobs").iterdir())
    assert len(blobs) == len(list((state_dir / "releases/3").iterdir()))
    for blob in blobs:
        blob.write_bytes(b"rot")
    federation.start_aggregator()
    assert federation.run_round()["release"] == 4
    federation.stop("aggregator")
    (state_dir / "releases/4/model.onnx").write_bytes(b"rot")
    federation.start_aggregator()
    assert federation.released_weights(4)


def test_a_release_damaged_while_running_is_mended_before_sites_are_asked(federation, sites):
    federation.start_aggregator()
    for blob in (federation.deployment.state_dir / "blobs").iterdir():
        blob.write_bytes(b"rot")
    assert federation.run_round()["release"] == 2
