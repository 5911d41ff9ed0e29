"""What `fedaoi provision` writes, and what it leaves alone."""

import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from fedaoi.provision.mosquitto import INSTALLED_AT
from federation.wire.keys import Roster, read_private_key, read_public_key
from service.errors import ServiceError


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): (p.read_bytes(), p.stat().st_mtime_ns) for p in files}


def changed_by(fleet, *arguments, **expected):
    before = snapshot(fleet.folder)
    fleet.provision(*arguments, **expected)
    after = snapshot(fleet.folder)
    return {name for name in before | after if before.get(name) != after.get(name)}


def certificate(fleet, path):
    return x509.load_pem_x509_certificate((fleet.folder / path).read_bytes())


def states(fleet):
    return {row["name"]: row["state"] for row in json.loads(fleet.provision("list", "--json").out)}


def test_each_folder_is_complete_wherever_it_is_moved(fleet, tmp_path):
    fleet.provision(
        "init", "north", "south", "--broker", "MQTT.example.com", "--broker", "192.0.2.7"
    )
    fleet.folder = fleet.folder.rename(tmp_path / "moved")
    north, aggregator = fleet.agent_config("north"), fleet.aggregator_config()

    assert north.learning.broker.address == aggregator.broker.address == ("mqtt.example.com", 8883)
    assert (north.name, str(north.state_dir)) == ("north", "/var/lib/fedaoi/agent")
    roster = Roster(aggregator.sites_dir).keys
    assert roster["north"] == read_private_key(north.learning.signing_key).public_key()
    assert roster["north"] != roster["south"]
    signer = read_private_key(aggregator.signing_key).public_key()
    assert read_public_key(north.learning.aggregator_key) == signer
    names = certificate(fleet, "broker/tls.pem").extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    )
    assert [name.value for name in names.value] == ["mqtt.example.com", ip_address("192.0.2.7")]


def test_the_installed_broker_config_differs_from_the_tested_one_only_in_place(fleet, tmp_path):
    fleet.init("north")
    local = (fleet.folder / "broker/mosquitto.conf").read_text()
    for name, place in INSTALLED_AT.items():
        local = local.replace(str(fleet.folder / "broker" / name), place)
    fleet.folder = tmp_path / "real"
    fleet.provision("init", "north", "--broker", "mqtt.example.com")
    installed = (fleet.folder / "broker/mosquitto.conf").read_text()

    differing = set(local.splitlines()) ^ set(installed.splitlines())
    assert {line.split()[0] for line in differing} == {"listener", "user"}


def test_the_brokers_files_are_installed_where_apparmor_lets_it_read(fleet, tmp_path):
    fleet.provision("init", "north", "--broker", "mqtt.example.com")
    root, script = tmp_path / "root", Path(__file__).parents[3] / "scripts/install-broker"
    subprocess.run(
        [script, fleet.folder / "broker"], env=os.environ | {"DESTDIR": root}, check=True
    )
    config = (root / "etc/mosquitto/conf.d/fedaoi.conf").read_text()
    named = re.findall(r"^\w*file /(.+)$", config, re.MULTILINE)
    assert len(named) == 5
    for place in named:
        assert re.fullmatch(r"etc/mosquitto/(conf\.d|certs|ca_certificates)/[^/]+", place)
        assert (root / place).stat().st_mode & 0o077 == 0
    installed = (root / INSTALLED_AT["tls.key"].lstrip("/")).read_bytes()
    assert installed == (fleet.folder / "broker/tls.key").read_bytes()


def test_each_secret_is_private_and_in_one_folder_only(fleet):
    fleet.init("north", "south")
    secrets = {n: data for n, (data, _) in snapshot(fleet.folder).items() if b"PRIVATE" in data}

    pairs = [
        f"{owner}/{key}"
        for owner in ("aggregator", "sites/north", "sites/south")
        for key in ("signing.key", "tls.key")
    ]
    assert set(secrets) == {"authority/ca.key", "broker/tls.key", *pairs}
    assert len(set(secrets.values())) == len(secrets)
    assert {(fleet.folder / name).stat().st_mode & 0o777 for name in secrets} == {0o600}
    assert not any(b"south" in data for data, _ in snapshot(fleet.folder / "sites/north").values())


def test_adding_renewing_and_revoking_leave_the_others_untouched(fleet):
    fleet.init("north", "south")
    books = {"authority/ledger.json"}

    added = changed_by(fleet, "add", "east") - books
    assert {name for name in added if not name.startswith("sites/east/")} == {
        "aggregator/sites/east.pub"
    }
    assert changed_by(fleet, "renew", "east") - books == {"sites/east/tls.pem"}
    assert changed_by(fleet, "revoke", "east") - books == {
        "aggregator/sites/east.pub",
        "broker/acl",
        "broker/revoked.pem",
    }
    assert sorted(Roster(fleet.aggregator_config().sites_dir).keys) == ["north", "south"]
    assert states(fleet)["east"] == "revoked"


def test_a_site_can_be_renewed_and_revoked_after_its_folder_was_handed_over(fleet):
    fleet.init("north", "--days", 10)
    first = certificate(fleet, "sites/north/tls.pem")
    shutil.rmtree(fleet.folder / "sites/north")
    assert states(fleet)["north"] == "expiring"

    fleet.provision("renew", "north")
    second = certificate(fleet, "sites/north/tls.pem")
    assert second.public_key() == first.public_key()
    assert second.not_valid_after_utc > datetime.now(UTC) + timedelta(days=700)
    assert states(fleet)["north"] == "valid"

    fleet.provision("revoke", "north")
    revoked = x509.load_pem_x509_crl((fleet.folder / "broker/revoked.pem").read_bytes())
    assert {entry.serial_number for entry in revoked} == {first.serial_number, second.serial_number}


def test_a_broker_can_move(fleet):
    fleet.provision("init", "north", "--broker", "old.example.com")
    fleet.provision("renew", "broker", "--broker", "new.example.com")
    fleet.provision("add", "south")

    policy = PolicyBuilder().store(Store([certificate(fleet, "sites/north/ca.pem")]))
    verifier = policy.build_server_verifier(x509.DNSName("new.example.com"))
    assert verifier.verify(certificate(fleet, "broker/tls.pem"), [])
    assert fleet.broker_config("south").host == "new.example.com"


def test_a_renewed_authority_still_vouches_for_the_broker(fleet):
    fleet.init("north")
    before = certificate(fleet, "sites/north/ca.pem")
    fleet.provision("renew", "authority")
    after = certificate(fleet, "sites/north/ca.pem")
    assert after != before

    policy = PolicyBuilder().store(Store([after]))
    broker = certificate(fleet, "broker/tls.pem")
    assert policy.build_server_verifier(x509.IPAddress(ip_address("127.0.0.1"))).verify(broker, [])
    with pytest.raises(VerificationError):
        policy.build_server_verifier(x509.DNSName("other.example.com")).verify(broker, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["add", "east", "North"], "'North' cannot name a site"),
        (["add", "../east"], "cannot name a site"),
        (["add", "east\nuser aggregator"], "cannot name a site"),
        (["add", "aggregator"], "cannot name a site"),
        (["add", "broker"], "reserved"),
        (["add", "east", "east"], "given twice"),
        (["add", "east", "north"], "north is a site already"),
        (["renew", "north", "nroth"], "nothing here is called 'nroth'"),
        (["revoke", "north", "nroth"], "nothing here is called 'nroth'"),
        (["revoke", "north", "aggregator"], "not a site"),
        (["init", "east", "--local"], "holds a federation already"),
    ],
)
def test_a_bad_change_is_explained_and_changes_nothing(fleet, arguments, words):
    fleet.init("north")
    before = snapshot(fleet.folder)
    assert words in fleet.provision(*arguments, code=2).err
    assert snapshot(fleet.folder) == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give --broker HOST"),
        (["--broker", "mqtts://mqtt.example.com"], "without a scheme or port"),
        (["--broker", "mqtt.example.com:8883"], "without a scheme or port"),
        (["--broker", "0.0.0.0"], "not a host name or address"),
        (["--local", "--prefix", "a/#"], "cannot start a topic"),
        (["--local", "--broker-ca", __file__], "goes with --existing-broker"),
        (["--broker", "b.example", "--existing-broker", "--broker-ca", __file__], "not a cert"),
        (["South", "--local"], "cannot name a site"),
    ],
)
def test_a_bad_start_leaves_nothing_behind(fleet, arguments, words):
    assert words in fleet.provision("init", "north", *arguments, code=2).err
    assert list(fleet.folder.parent.iterdir()) == []


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("ledger.json", "{", "is damaged"),
        ("ledger.json", '{"format_version": 2}', "a newer fedaoi"),
        ("ca.key", "", "not the private key"),
    ],
)
def test_a_damaged_authority_is_named(fleet, file, content, words):
    fleet.init("north")
    (fleet.folder / "authority" / file).write_text(content)
    assert words in fleet.provision("add", "east", code=2).err
    assert not changed_by(fleet, "revoke", "north", code=2)


def test_plain_text_beyond_loopback_needs_a_setting(fleet):
    fleet.provision("init", "north", "--broker", "mqtt.example.com", "--existing-broker")
    path = fleet.folder / "sites/north/agent.toml"
    text = path.read_text()

    path.write_text(text.replace("tls = true", ""))
    with pytest.raises(ServiceError, match="would be reached in plain text"):
        fleet.agent_config("north")
    path.write_text(text.replace("tls = true", "allow_plaintext = true"))
    assert not fleet.broker_config("north").encrypted
