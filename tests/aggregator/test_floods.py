"""One site's flood does not hold up the others."""

import threading

from federation.wire.flooding import BURST, MESSAGES_A_SECOND, MUTE_SECONDS, FloodGuard
from rig.deployment import in_thread
from rig.mosquitto import wait_for
from service.broker import BrokerConfig, broker_client
from tests.support.federation import needs_mosquitto


def test_a_steady_site_is_heard_and_a_flooding_one_is_muted_for_a_while():
    now = [0.0]
    guard = FloodGuard(lambda: now[0])
    for _ in range(3 * BURST):
        now[0] += 1 / MESSAGES_A_SECOND
        guard.expect("steady", 8)
        assert all(guard.admits("steady") for _ in range(9))
    assert sum(guard.admits("loud") for _ in range(3 * BURST)) == BURST
    assert guard.muted() == {"loud"} and guard.admits("steady")
    now[0] += MUTE_SECONDS
    assert guard.admits("loud") and not guard.muted()


@needs_mosquitto
def test_a_round_goes_on_during_a_flood_which_the_broker_stops_passing_on(federation):
    for name in ("north", "south"):
        federation.start_site(name)
    federation.deployment.enrol("loud")
    aggregator = federation.start_aggregator()
    link, seen = aggregator._endpoint.link, []
    admits = link.admits
    link.admits = lambda topic: seen.append(topic) or admits(topic)
    client, sent = broker_client(BrokerConfig(port=federation.broker.port), "loud"), [0]
    client.loop_start()

    def flood(stop: threading.Event):
        while not stop.wait(0.01):
            for _ in range(50):
                sent[0] += client.publish("fedaoi/up/loud/status", bytes(200)).rc == 0

    with in_thread(flood):
        assert "from loud" in wait_for(lambda: aggregator.alarms().get("flood"))
        assert federation.run_round()["outcome"] == "released"
        heard, until = seen.count("fedaoi/up/loud/status"), sent[0] + 1000
        wait_for(lambda: sent[0] > until)
        assert seen.count("fedaoi/up/loud/status") == heard
    client.disconnect()
