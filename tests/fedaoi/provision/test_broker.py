"""Who gets in, and who hears what, on a real Mosquitto with the generated config."""

import getpass
import shutil

import pytest

from fedaoi.provision.folder import create, opened
from fedaoi.provision.ledger import FederationSetup
from rig.mosquitto import wait_for
from tests.support.federation import needs_mosquitto, skip_exports
from tests.support.provisioned import last_round

pytestmark = needs_mosquitto


def with_certificates(fleet):
    fleet.init("north", "south")
    fleet.start_broker()


def with_passwords(fleet):
    """A plant's own broker, with a certificate from an authority of the plant's."""
    plant, ours = fleet.folder.with_name("plant"), fleet.folder / "broker"
    create(plant, FederationSetup(hosts=("127.0.0.1",), port=fleet.port), ["unused"], 90)
    existing = [
        "--existing-broker",
        "--broker",
        "127.0.0.1",
        "--broker-ca",
        plant / "broker/ca.pem",
    ]
    fleet.init("north", "south", *existing)
    (plant / "own.conf").write_text(
        f"user {getpass.getuser()}\nlistener {fleet.port} 127.0.0.1\nset_tcp_nodelay true\n"
        f"certfile {plant}/broker/tls.pem\nkeyfile {plant}/broker/tls.key\n"
        f"password_file {ours}/passwords\nacl_file {ours}/acl\n"
    )
    fleet.start_broker(plant / "own.conf")


either_way = pytest.mark.parametrize("set_up", [with_certificates, with_passwords])


@either_way
def test_a_site_cannot_read_anothers_update(fleet, set_up):
    set_up(fleet)
    north, aggregator = fleet.probe("north"), fleet.probe("aggregator").subscribe("#")
    south = fleet.probe("south").subscribe(
        "#", "fedaoi/+/+/+", "fedaoi/up/north/chunk", "$share/all/fedaoi/up/north/chunk", "$SYS/#"
    )

    north.publish("fedaoi/up/north/chunk")
    aggregator.publish("fedaoi/down/north/order")

    assert aggregator.heard_until(north, "fedaoi/up/north/status") == ["fedaoi/up/north/chunk"]
    assert south.heard_until(aggregator, "fedaoi/down/south/bulletin") == []


@either_way
def test_a_site_cannot_publish_as_another_or_publish_a_release(fleet, set_up):
    set_up(fleet)
    north, aggregator = (fleet.probe(name).subscribe("#") for name in ("north", "aggregator"))
    south = fleet.probe("south").subscribe("#")

    for topic in ("up/north/answer", "down/north/release", "down/south/release", "up/south/answer"):
        south.publish(f"fedaoi/{topic}")

    assert aggregator.heard_until(south, "fedaoi/up/south/status") == ["fedaoi/up/south/answer"]
    assert north.heard_until(aggregator, "fedaoi/down/north/bulletin") == []
    assert south.heard_until(aggregator, "fedaoi/down/south/bulletin") == []


def test_the_certificate_decides_who_a_client_is(fleet):
    with_certificates(fleet)
    north, aggregator = (fleet.probe(name).subscribe("#") for name in ("north", "aggregator"))

    south = fleet.probe("south", client_id="north", username="aggregator").subscribe("#")
    south.publish("fedaoi/down/north/release")

    assert north.heard_until(aggregator, "fedaoi/down/north/bulletin") == []
    assert south.heard_until(aggregator, "fedaoi/down/south/bulletin") == []
    assert not north.turned_away


def test_only_this_federations_sites_get_in(fleet):
    with_certificates(fleet)
    other = fleet.folder.with_name("other")
    create(other, FederationSetup(hosts=("127.0.0.1",), port=fleet.port), ["north"], 90)

    def credentials(folder):
        return {"certificate": folder / "tls.pem", "key": folder / "tls.key"}

    assert not fleet.probe("north", certificate=None, key=None).connections
    assert not fleet.probe("north", certificate=None, key=None, ca=None).connections
    assert not fleet.probe("north", **credentials(other / "sites/north")).connections
    assert not fleet.probe("north", **credentials(fleet.folder / "broker")).connections
    assert not fleet.probe("north", ca=other / "sites/north/ca.pem").connections
    assert fleet.probe("north").connections


def test_a_site_whose_certificate_ended_gets_back_in_once_renewed_with_no_restart(fleet):
    with_certificates(fleet)
    with opened(fleet.folder) as provisioning:
        provisioning.renew(["north"], days=-0.5)
    assert "expired" in fleet.provision("list").out
    link = fleet.start_scripted_site("north").endpoint.link
    assert "the broker at" in wait_for(lambda: link.problem != "not connected yet" and link.problem)

    fleet.provision("renew", "north")

    wait_for(lambda: link.problem is None)


def test_a_password_is_checked_and_can_be_replaced(fleet, tmp_path):
    with_passwords(fleet)
    old = shutil.copy(fleet.folder / "sites/north/password", tmp_path)
    assert not fleet.probe("south", username="north").connections

    fleet.provision("renew", "north")
    fleet.broker.reload()

    wait_for(lambda: fleet.probe("north").connections)
    assert not fleet.probe("north", password_file=tmp_path / old).connections
    assert fleet.probe("south").connections


def test_a_revoked_site_is_cut_off_at_once_and_cannot_return(fleet, tmp_path):
    with_certificates(fleet)
    earlier = shutil.copytree(fleet.folder / "sites/south", tmp_path / "earlier")
    old_keys = {"certificate": earlier / "tls.pem", "key": earlier / "tls.key"}
    fleet.provision("renew", "south")
    north, south, aggregator = (
        fleet.probe(name).subscribe("#") for name in ("north", "south", "aggregator")
    )

    def south_is_heard():
        south.publish("fedaoi/up/south/status")
        return bool(aggregator.heard_until(north, "fedaoi/up/north/status"))

    assert south_is_heard()
    fleet.provision("revoke", "south")
    fleet.broker.reload()

    wait_for(lambda: not south_is_heard())
    aggregator.publish("fedaoi/down/south/release")
    assert south.subscribe("#").messages == []
    south.close()
    assert not fleet.probe("south").connections
    assert not fleet.probe("south", **old_keys).connections
    assert not north.turned_away

    fleet.provision("add", "south")
    fleet.broker.reload()
    south = fleet.probe("south")
    wait_for(south_is_heard)
    assert not fleet.probe("south", **old_keys).connections


def test_a_revoked_password_is_out(fleet):
    with_passwords(fleet)
    south = fleet.probe("south")
    assert south.connections

    fleet.provision("revoke", "south")
    fleet.broker.reload()

    wait_for(lambda: south.turned_away)
    assert not fleet.probe("south").connections
    assert fleet.probe("north").connections


@either_way
def test_rounds_go_on_as_sites_come_and_go_with_no_restart(fleet, set_up, monkeypatch, tmp_path):
    """The broker is not told of the revocation here: the aggregator alone must keep it out."""
    skip_exports(monkeypatch, tmp_path / "exported")
    monkeypatch.setattr("aggregator.service.HOUSEKEEPING_SECONDS", 0.1)
    set_up(fleet)
    aggregator = fleet.start_aggregator(rounds={"new_labels": 0})
    sites = {name: fleet.start_scripted_site(name) for name in ("north", "south")}
    wait_for(lambda: all(site.releases for site in sites.values()))

    fleet.provision("add", "east")
    if set_up is with_passwords:
        fleet.broker.reload()
    sites["east"] = fleet.start_scripted_site("east")
    # The broker reloads in its own time, and must not read the revocation too.
    wait_for(lambda: sites["east"].releases)
    fleet.provision("revoke", "south")
    wait_for(
        lambda: (
            [s["name"] for s in aggregator.status()["sites"] if s["online"]] == ["east", "north"]
        )
    )
    aggregator.open_round()

    record = last_round(aggregator, 1)
    assert (record["outcome"], sorted(record["updates"])) == ("released", ["east", "north"])
    wait_for(lambda: all(sites[name].releases[-1].sequence == 2 for name in ("east", "north")))
    assert (sites["south"].releases[-1].sequence, sites["south"].requests) == (1, [])
    wait_for(lambda: "not enrolled" in aggregator.status()["last_rejection"])
