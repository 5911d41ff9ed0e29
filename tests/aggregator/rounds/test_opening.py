"""When a round opens by itself."""

from types import SimpleNamespace

from aggregator.rounds.training_lane import trigger_for_round
from rig.mosquitto import wait_for
from tests.support.federation import needs_mosquitto

pytestmark = needs_mosquitto


def test_the_pause_grows_while_rounds_keep_being_abandoned(federation):
    for name in ("north", "south"):
        federation.start_site(name)
    aggregator = federation.start_aggregator(rounds={"new_labels": 1, "pause_seconds": 1000})
    wait_for(lambda: len(aggregator._fleet.ready()) == 2)

    def opens(idle_seconds, *outcomes):
        recent = [SimpleNamespace(outcome=outcome) for outcome in outcomes]
        with aggregator._changing() as coordinator:
            return trigger_for_round(coordinator.context, idle_seconds, recent) is not None

    assert opens(1000, "abandoned") and opens(1000, "refused", "abandoned", "abandoned")
    assert not opens(3999, *["abandoned"] * 3) and opens(4000, *["abandoned"] * 3)
    assert opens(64_000, *["abandoned"] * 10)
