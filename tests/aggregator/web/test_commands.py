"""`fedaoi status` and `fedaoi fleet`, against a running aggregator."""

import json
import re

from aggregator.web.client import SOCKET
from rig.mosquitto import wait_for
from service.accounts import Accounts, Role
from tests.support.federation import needs_mosquitto

pytestmark = needs_mosquitto


def test_one_command_each_steers_the_fleet(federation, served, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "zoë")
    sites = [federation.start_site(name) for name in ("north", "south")]
    served.start(gate={"approval": "always"})
    federation.wait_online(2)

    def newest_at_every_site(sequence):
        wait_for(lambda: all(s.releases and s.releases[-1].sequence == sequence for s in sites))
        return sites[0].releases[-1]

    first = newest_at_every_site(1)
    assert "no candidate is waiting" in served.run("fleet", "approve", code=2)
    assert "no earlier release" in served.run("fleet", "roll-back", code=2)

    assert served.run("fleet", "open-round") == "A round opens now.\n"
    candidate = wait_for(lambda: federation.aggregator.status()["waiting"])["model"]
    assert f"Candidate {candidate} needs approval" in served.run("status")
    assert f"waiting is {candidate}, not abc" in served.run("fleet", "approve", "abc", code=2)
    assert served.run("fleet", "approve") == f"Model {candidate} is release 2.\n"
    assert newest_at_every_site(2).model.id == candidate

    assert "there is no release 9" in served.run("fleet", "roll-back", 9, code=2)
    assert "rolled back to release 1 by zoë" in served.run("fleet", "roll-back")
    assert newest_at_every_site(3).model == first.model

    served.run("fleet", "open-round")
    wait_for(lambda: federation.aggregator.status()["waiting"])
    served.run("fleet", "reject")
    assert federation.latest_round()["reason"] == "rejected by zoë"

    assert "already a class called short" in served.run("fleet", "add-class", "Short", code=2)
    assert "at most 200 characters" in served.run("fleet", "add-class", "x" * 300, code=2)
    served.run("fleet", "add-class", "Solder bridge")
    newest_at_every_site(4)
    assert json.loads(served.run("status", "--json"))["classes"][-1] == "solder_bridge"


def test_status_tells_of_sites_rounds_accuracy_refusals_and_releases(federation, served):
    north, south = (federation.start_site(name) for name in ("north", "south"))
    federation.deployment.enrol("west")
    status = south.status
    south.status = lambda: status().model_copy(update={"note": "[red]pinned\x1b[2J"})
    served.start()
    federation.wait_online(2)
    federation.aggregator._fleet.connected_at -= 60  # past the roll call that waits for west
    federation.run_round()
    north.found = south.found = (20, 30)
    refused = federation.run_round()

    text = served.run("status")
    assert "2 of 3 sites online" in text and served.url in text
    assert re.search(r"west +offline .*never heard from", text)
    assert re.search(r"south +online +[0-9a-f]{12} .*\[red\]pinned\?\[2J", text)
    assert re.search(rf"2 of 2 .*B / .*B .*0\.7\d+ to 0\.5\d+ +refused: {refused['reason']}", text)
    assert re.search(r"site north +0\.7\d+ +0\.5\d+", text)
    assert re.search(r"class short +0\.7\d+ +0\.5\d+", text)
    assert re.search(r"1 +[0-9a-f]{12} .* the first model", text)

    detail = served.run("status", "--round", 1)
    assert re.search(r"north +accepted +50 +50% +[\d.]+ kB +accepted", detail)
    assert re.search(r"all sites +short +80 ", detail)
    assert json.loads(served.run("status", "--round", 2, "--json")) == refused
    assert "no record of round 3" in served.run("status", "--round", 3, code=2)


def test_the_commands_need_the_state_folder_and_no_account(federation, served):
    deployment = federation.deployment
    deployment.state_dir = deployment.folder / ("deep" * 30)
    served.config.write_text(f'state_dir = "{deployment.state_dir}"\nsites_dir = "sites"')
    assert "no aggregator is running" in served.run("status", code=2)
    Accounts(deployment.state_dir).add_machine("prometheus", Role.OPERATOR)
    (deployment.state_dir / SOCKET).touch()  # as a crash leaves it
    assert "no aggregator is running" in served.run("status", code=2)

    served.start(web={"port": 0, "sign_in": True})

    assert (deployment.state_dir / SOCKET).stat().st_mode & 0o777 == 0o600
    assert "online with labels: 0 of 2" in served.run("fleet", "open-round")
    served.config.write_text('name = "line-1"\nstate_dir = "state"')
    assert "not an aggregator's config" in served.run("status", code=2)
