"""After a restore, going on above the numbers that sites have seen and the records have lost."""

import logging
from collections.abc import Sequence

from aggregator.decisions import roll_back
from aggregator.rounds.coordinator import Coordinator
from aggregator.state import CatchUp
from federation.wire.messages import SiteStatus

log = logging.getLogger(__name__)

MAX_LOST_NUMBERS = 1_000_000


def begin(coordinator: Coordinator) -> None:
    """Ask the sites for their numbers."""
    registry = coordinator.registry
    registry.state.catch_up = CatchUp(
        release=registry.last_sequence,
        round=coordinator.training.last_round,
        naming_round=registry.state.naming.last_round,
    )
    coordinator.save()
    coordinator.sync_sites(coordinator.fleet.roster.keys, roll_call=True)


def hear(coordinator: Coordinator, site: str, status: SiteStatus) -> None:
    """Continue above the release and round numbers in a site's status.

    Each site's numbers are accepted once, and by a bounded step, so that a faulty site cannot
    exhaust the counters.
    """
    registry, state = coordinator.registry, coordinator.registry.state
    start = state.catch_up
    if start is None or site in start.heard:
        return
    start.heard += (site,)
    seen_before = f"{site} saw a round of this number before the restore"
    if 0 < status.release - start.release <= MAX_LOST_NUMBERS:
        log.info("%s has seen release %d; new ones come after it", site, status.release)
        state.lost_release = max(state.lost_release, status.release)
        repeat_lost_rollback(coordinator, status.withdrawn)
        if start.release < registry.release.message.sequence <= status.release:
            registry.renumber(f"renumbered, as {site} saw release {status.release} earlier")
    if 0 < status.round - start.round <= MAX_LOST_NUMBERS:
        state.lost_round = max(state.lost_round, status.round)
        if (running := coordinator.training.running) and running.record.number <= status.round:
            running.abandon(seen_before)
            state.round_requested = True
    if 0 < status.naming_round - start.naming_round <= MAX_LOST_NUMBERS:
        coordinator.naming.abandon(seen_before)
        state.naming.last_round = max(state.naming.last_round, status.naming_round)
    coordinator.save()


def repeat_lost_rollback(coordinator: Coordinator, withdrawn: Sequence[str] = ()) -> None:
    """Leave a release that the fleet was rolled back from after the backup was made."""
    if target := coordinator.registry.recall_withdrawn(withdrawn):
        roll_back(coordinator, target.message.sequence, "a rollback from before the restore")


def alarm(coordinator: Coordinator) -> str | None:
    """An alarm's text if a site has seen higher numbers, as it then ignores the new ones."""
    registry, fleet = coordinator.registry, coordinator.fleet
    release, number = registry.last_sequence, coordinator.training.last_round
    for site in fleet.online():
        status = fleet.status(site)
        in_sums = status.naming_round > registry.state.naming.last_round
        if status.release > release or status.round > number or in_sums:
            return (
                f"{site} has seen release {status.release} and round {status.round}, but this "
                f"aggregator is at {release} and {number}. If its state_dir is new or an old "
                "copy, run `fedaoi fleet catch-up`."
            )
    return None
