"""From a certificate near its end to the alarms that people see, and back after a renewal."""

import json
from contextlib import ExitStack

import httpx
import pytest

from agent.run import running_agent
from aggregator.web.app import serving
from rig.mosquitto import wait_for
from tests.support.data_commands import Command
from tests.support.federation import needs_mosquitto

pytestmark = needs_mosquitto


@pytest.fixture
def alarms(fleet, capsys, monkeypatch):
    """Those on a station's pages, and those of `fedaoi status`."""
    monkeypatch.setattr("agent.learning.service.ALARM_SECONDS", 0.1)
    fleet.init("north", "--days", 31)
    fleet.start_broker()
    aggregator = fleet.start_aggregator()
    config = fleet.folder / "aggregator" / "aggregator.toml"

    def read():
        at_station = http.get("/api/status").json()["alarms"]
        status = json.loads(Command(capsys).run("status", "--config", config, "--json").out)
        return {alarm["name"]: alarm["message"] for alarm in at_station}, status["alarms"]

    with ExitStack() as stack:
        stack.enter_context(serving(aggregator))
        agent = stack.enter_context(running_agent(fleet.agent_config("north")))
        http = stack.enter_context(httpx.Client(base_url=agent.url, trust_env=False))
        wait_for(lambda: aggregator.status()["sites"][0]["online"])
        yield read


def test_a_certificate_within_30_days_of_its_end_raises_alarms_until_renewed(fleet, alarms):
    def warnings():
        station, aggregator = alarms()
        found = station.get("certificate"), aggregator.get("certificate")
        return [text or "" for text in (*found, aggregator.get("site_certificates"))]

    assert warnings() == ["", "", ""]

    fleet.provision("renew", "north", "--days", 29)
    wait_for(lambda: "tls.pem expires on" in warnings()[0] and "north" in warnings()[2])
    assert not warnings()[1]

    fleet.provision("renew", "north")
    wait_for(lambda: not any(warnings()))

    fleet.provision("renew", "broker", "--days", 29)
    fleet.broker.kill()
    fleet.broker.start()
    wait_for(lambda: all("The broker's certificate expires" in text for text in warnings()[:2]))
