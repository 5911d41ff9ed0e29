import random

import pytest

from federation.rounds import Schedule, choose_sites, next_action, reason_to_open

SCHEDULE = Schedule(new_labels=20, every_seconds=600, pause_seconds=60, min_sites=2)


@pytest.mark.parametrize(
    ("schedule", "sites", "labels", "idle", "requested", "reason"),
    [
        (SCHEDULE, 2, 20, 60, False, "20 new labels"),
        (SCHEDULE, 2, 19, 599, False, None),
        (SCHEDULE, 2, 0, 600, False, "on schedule"),
        (SCHEDULE, 2, 99, 59, False, None),
        (SCHEDULE, 2, 0, 0, True, "on request"),
        (SCHEDULE, 1, 99, 999, True, None),
        (Schedule(), 2, 99, 999, False, None),
    ],
)
def test_when_a_round_opens(schedule, sites, labels, idle, requested, reason):
    facts = {"ready_sites": sites, "new_labels": labels, "idle_seconds": idle}
    assert reason_to_open(schedule, requested=requested, **facts) == reason


@pytest.mark.parametrize(("fraction", "least", "count"), [(1, 1, 10), (0.3, 1, 3), (0.01, 2, 2)])
def test_a_fraction_of_the_sites_is_chosen_and_each_gets_its_turn(fraction, least, count):
    rng = random.Random(0)
    draws = [choose_sites(set("abcdefghij"), fraction, least, rng) for _ in range(50)]
    assert {len(set(draw)) for draw in draws} == {count}
    assert len({site for draw in draws for site in draw}) == 10


@pytest.mark.parametrize(
    ("accepted", "awaited", "online", "overdue", "move"),
    [
        (3, 0, 0, False, "close"),
        (2, 1, 1, False, "wait"),
        (2, 1, 0, False, "close"),
        (2, 1, 1, True, "close"),
        (1, 2, 0, False, "wait"),
        (1, 2, 2, True, "abandon"),
        (0, 1, 1, False, "abandon"),
    ],
)
def test_when_a_round_with_a_quorum_of_two_closes(accepted, awaited, online, overdue, move):
    counts = {"accepted": accepted, "awaited": awaited, "awaited_online": online}
    assert next_action(quorum=2, overdue=overdue, **counts) == move
