"""When a round opens, who takes part and when it closes. Callers bring the clock."""

import math
import random
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Schedule:
    """When rounds open without being asked for."""

    new_labels: int = 0
    """Open once the fleet has this many. 0 turns that off."""
    every_seconds: float = 0
    """Open this long after the last round. 0 turns that off."""
    pause_seconds: float = 0
    min_sites: int = 1


def reason_to_open(
    schedule: Schedule,
    *,
    ready_sites: int,
    new_labels: int,
    idle_seconds: float,
    requested: bool,
    wanted_by_a_site: bool = False,
    new_network: bool = False,
) -> str | None:
    """Why a round opens now, or None. A `new_network` needs rounds even with no new label."""
    if ready_sites < schedule.min_sites:
        return None
    if requested:
        return "on request"
    if idle_seconds < schedule.pause_seconds:
        return None
    if 0 < schedule.new_labels <= new_labels:
        return f"{new_labels} new labels"
    if schedule.new_labels and wanted_by_a_site:
        return "new labels at a site"
    if new_network and (schedule.new_labels or schedule.every_seconds):
        return "a change of network"
    if 0 < schedule.every_seconds <= idle_seconds:
        return "on schedule"
    return None


def share_of(count: int, fraction: float, at_least: int) -> int:
    """That fraction of `count`, rounded up, and no fewer than `at_least` if there are so many."""
    return min(count, max(at_least, math.ceil(round(fraction * count, 9))))


def choose_sites(
    ready: Collection[str], fraction: float, min_sites: int, rng: random.Random
) -> list[str]:
    """Draw a round's sites at random."""
    return sorted(rng.sample(sorted(ready), share_of(len(ready), fraction, min_sites)))


def next_action(
    *, accepted: int, awaited: int, awaited_online: int, quorum: int, overdue: bool
) -> Literal["wait", "close", "abandon"]:
    """Decide whether a phase waits for more replies.

    Online sites get until the deadline. Offline ones do only while the quorum needs them.
    """
    if accepted >= quorum:
        return "close" if overdue or not awaited_online else "wait"
    return "abandon" if overdue or accepted + awaited < quorum else "wait"
