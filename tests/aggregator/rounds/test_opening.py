"""When a round opens by itself."""

import time
from types import SimpleNamespace

from aggregator.rounds.record import accepted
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


def test_replies_are_taken_at_once_but_saved_together(federation):
    sites = [federation.start_site(name, held=True) for name in ("north", "south")]
    aggregator = federation.start_aggregator()
    federation.open_round()
    coordinator = aggregator._coordinator
    wait_for(lambda: all(site.requests for site in sites))
    with aggregator._changing():
        coordinator._advance_at = time.monotonic() + 1000  # as between two turns of a large fleet
    for site in sites:
        site.may_train.set()
    wait_for(lambda: len(accepted(coordinator.training.running.record.updates)) == 2)
    assert {part["standing"] for part in federation.latest_round()["updates"].values()} == {
        "awaited"
    }
    assert all(result.update == "awaited" for site in sites for result in site.results)
    coordinator._advance_at = 0
    assert federation.wait_ended()["outcome"] == "released"
