"""A site that makes its keys itself, and hands over nothing secret."""

import io
import json
import re
import shutil

import pytest

from agent.config import AgentConfig
from federation.privacy.session import SitePolicy
from service.config import load_config
from tests.support.federation import needs_mosquitto
from tests.support.provisioned import Probe

FINGERPRINT = r"(?:[0-9a-f]{4}-){7}[0-9a-f]{4}"


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_operator_never_holds_a_sites_secret_and_both_see_the_same_fingerprints(fleet):
    fleet.init("--secure")
    home = fleet.home_of("north")
    told = re.search(FINGERPRINT, fleet.at_site("request", "north", "--out", home).out)[0]
    request = home / "north.request"
    wrong = fleet.provision("sign", request, "--fingerprint", told[::-1], code=2)
    assert told in wrong.err and not (fleet.folder / "sites").exists()
    signed = fleet.provision("sign", request, "--fingerprint", told.upper().replace("-", " ")).out
    listed = {
        row["name"]: row["fingerprint"] for row in json.loads(fleet.provision("list", "--json").out)
    }
    assert (
        re.findall(FINGERPRINT, signed) == [told, listed["aggregator"]] and listed["north"] == told
    )

    returned = fleet.folder / "sites" / "north"
    assert not any(b"PRIVATE" in data for data in (*files(returned).values(), request.read_bytes()))
    fleet.at_site("accept", returned, "--into", home, "--fingerprint", told, code=2)
    fleet.at_site("accept", returned, "--into", home, "--fingerprint", listed["aggregator"])
    assert load_config(home / "agent.toml", AgentConfig).learning.privacy.policy.required
    for key in ("signing.key", "tls.key"):
        assert (home / key).stat().st_mode & 0o777 == 0o600
        assert (home / key).read_bytes() not in files(fleet.folder).values()


@pytest.mark.parametrize("fleet_options", [(), ("--secure",)])
@pytest.mark.parametrize("site_options", [(), ("--allow-plain",)])
def test_the_site_alone_decides_whether_it_sends_plain_updates(fleet, fleet_options, site_options):
    fleet.init(*fleet_options)
    fleet.at_site("request", "north", "--out", home := fleet.home_of("north"))
    told = fleet.provision("sign", home / "north.request").out
    assert ("joins no round" in " ".join(told.split())) == (not fleet_options)
    fleet.at_site("accept", fleet.folder / "sites/north", "--into", home, *site_options)
    policy = fleet.agent_config("north").learning.privacy.policy
    assert policy == SitePolicy(home / "members", required=not site_options, min_sites=3)


def test_no_config_that_leaves_plain_updates_to_the_operator_or_to_chance_is_accepted(fleet):
    fleet.init()
    fleet.at_site("request", "north", "--out", home := fleet.home_of("north"))
    fleet.provision("sign", home / "north.request")
    returned = fleet.folder / "sites/north"
    silent, before = (returned / "agent.toml").read_text(), files(home)
    plain = silent + "[learning.privacy]\nrequire_secure_aggregation = false\n"

    (returned / "agent.toml").write_text(plain)
    assert "for the site to set" in fleet.at_site("accept", returned, "--into", home, code=2).err
    assert files(home) == before

    (home / "agent.toml").write_text(silent)  # as a site of 0.2.0 has it when it renews
    refusal = fleet.at_site("accept", returned, "--into", home, code=2).err
    assert "require_secure_aggregation = true" in refusal
    (home / "agent.toml").write_text(plain)
    fleet.at_site("accept", returned, "--into", home)
    assert (home / "agent.toml").read_text() == plain


@needs_mosquitto
def test_renewing_and_revoking_work_by_the_same_steps(fleet):
    fleet.init()
    home = fleet.join("north")
    fleet.start_broker()

    def connects():
        probe = Probe(load_config(home / "agent.toml", AgentConfig).learning.broker, "north")
        probe.close()
        return bool(probe.connections)

    before = files(home)
    assert connects()
    fleet.join("north")
    changed = {path.name for path, data in files(home).items() if before[path] != data}
    assert changed == {"tls.pem", "north.request"} and connects()

    fleet.provision("revoke", "north")
    assert "were revoked" in fleet.provision("sign", home / "north.request", code=2).err
    fleet.broker.kill()
    fleet.broker.start()
    assert not connects()
    shutil.rmtree(home)
    fleet.join("north")
    assert connects()


def test_with_passwords_the_operator_gets_only_the_hash(fleet):
    fleet.provision("init", "--existing-broker", "--broker", "mqtt.example.com")
    home = fleet.home_of("north")
    fleet.at_site("request", "north", "--out", home)
    assert "--existing-broker" in fleet.provision("sign", home / "north.request", code=2).err
    fleet.join("north", "--existing-broker")
    password = (home / "password").read_bytes().strip()
    assert not any(password in data for data in files(fleet.folder).values())
    assert "north:$7$" in (fleet.folder / "broker" / "passwords").read_text()
    assert "makes its own password" in fleet.provision("renew", "north", code=2).err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace('"north"', '"south"'), "was changed after"),
        (lambda text: text[:200], "not a file from"),
        (lambda text: "[]", "not a file from"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "newer"),
    ],
)
def test_a_request_that_was_changed_or_damaged_is_refused(fleet, change, cause):
    fleet.init()
    fleet.at_site("request", "north", "--out", home := fleet.home_of("north"))
    (path := home / "north.request").write_text(change(path.read_text()))
    assert cause in fleet.provision("sign", path, code=2).err
    assert not (fleet.folder / "sites").exists()


def test_nobody_takes_over_a_name_and_no_site_takes_anothers_answer(fleet):
    fleet.init()
    fleet.join("north")
    south = fleet.join("south")
    fleet.at_site("request", "north", "--out", other := fleet.home_of("other"))
    assert "revoke it first" in fleet.provision("sign", other / "north.request", code=2).err
    before = files(south)
    refusal = fleet.at_site("accept", fleet.folder / "sites/north", "--into", south, code=2)
    assert "answers another request" in refusal.err and files(south) == before


def test_members_change_only_when_the_site_says_so(fleet, monkeypatch):
    fleet.init("south")
    home, sites = fleet.join("north"), fleet.folder / "aggregator" / "sites"
    fleet.at_site("members", sites, "--into", home, "--yes")
    fleet.provision("revoke", "south")
    fleet.provision("add", "south", "east")
    before = files(home / "members")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    shown = fleet.at_site("members", sites, "--into", home, code=1).out
    assert re.search(r"^east .* new$", shown, re.M) and re.search(
        r"^south .* NEW KEY$", shown, re.M
    )
    assert files(home / "members") == before
    fleet.at_site("members", sites, "--into", home, "--yes")
    assert (home / "members/south.pub").read_bytes() == (sites / "south.pub").read_bytes()
