import random

from agent.config import AlarmConfig
from agent.monitoring.alarms import Alarms
from agent.monitoring.trends import LineTrends, TrendAlarms, Trends
from tests.support.station import record


def feed(trends, boards):
    return [trends.add(board) for board in boards]


def line(rng, count, share_good):
    for number in range(count):
        scattered = [("spur", 100 * number, 0)]
        yield record() if rng.random() < share_good else record("fail", scattered)


def test_a_repeating_defect_is_one_alarm_and_not_a_yield_alarm_too():
    trends = Trends(AlarmConfig())
    feed(trends, [record()] * 200)
    found = feed(trends, [record("fail", [("short", 100 + n % 3, 50)]) for n in range(60)])
    assert [bool(one.repeat) for one in found[:4]] == [False, False, True, True]
    assert "short" in found[-1].repeat
    found += feed(trends, [record()] * 3)
    assert [bool(one.repeat) for one in found[-3:]] == [True, True, False]
    assert not any(one.falling_yield for one in found)


def test_other_places_other_classes_and_retests_are_no_repeat():
    for boards in (
        [record("fail", [("short", 100 * n, 50)]) for n in range(4)],
        [record("fail", [(name, 100, 50)]) for name in ("short", "spur", "short", "spur")],
        [record("fail", [("short", 100, 50)], serial="A")] * 4,
    ):
        assert set(feed(Trends(AlarmConfig()), boards)) == {TrendAlarms()}


def test_a_steady_line_raises_no_yield_alarm():
    found = feed(Trends(AlarmConfig()), line(random.Random(1), 1500, 0.93))
    assert not any(one.falling_yield for one in found)


def test_a_fall_in_yield_lasts_until_it_recovers():
    trends, rng = Trends(AlarmConfig()), random.Random(2)
    feed(trends, line(rng, 300, 0.97))
    fallen = feed(trends, line(rng, 600, 0.6))
    assert all(one.falling_yield for one in fallen[50:])
    assert feed(trends, line(rng, 80, 0.98))[-1].falling_yield is None


def test_errors_running():
    found = feed(Trends(AlarmConfig()), [record("error", reason="lens cap")] * 3 + [record()])
    assert [bool(one.errors) for one in found] == [False, False, True, False]
    assert "lens cap" in found[2].errors


def test_a_repeating_fault_that_is_named_on_only_some_boards_still_raises_the_alarm():
    named = record("fail", [("splash", 100, 50)], found_as=["unknown"])
    found = feed(Trends(AlarmConfig()), [named, record("fail", [("unknown", 100, 50)]), named])
    assert "splash" in found[-1].repeat


def test_only_a_new_repeating_defect_needs_acknowledging_again():
    trends, alarms = LineTrends(AlarmConfig()), Alarms(lambda: None)

    def unheard_after(*positions, panels=3):
        for _ in range(panels):
            trends.add([record("fail", one, position=n) for n, one in enumerate(positions, 1)])
            alarms.set("repeat", trends.alarms.repeat, trends.alarms.repeat_began)
        (alarm,) = alarms.active()
        alarms.acknowledge("repeat", "ana", alarm.since)
        return "" if alarm.acknowledged_by else alarm.message

    first, second = ("short", 100, 50), ("short", 300, 50)
    assert "x 110" in unheard_after([first], [])
    for x in (110, 120, 130, 140, 120, 100):  # the same one, drifting
        assert not unheard_after([("short", x, 50)], [])
    assert "x 310" in unheard_after([second], [])
    assert "x 110, y 60 on 3 boards running, and 1 more" in unheard_after([second, first], [])
    assert "Position 2" in unheard_after([second, first], [first])
    assert not unheard_after([second], [])


def test_an_acknowledgement_covers_the_cause_that_was_on_screen_and_no_other():
    alarms = Alarms(lambda: None)
    alarms.set("disk", "999 verdicts wait.")
    (seen,) = alarms.active()
    alarms.acknowledge("disk", "ana", seen.since)
    alarms.set("disk", "1,000 verdicts wait.")
    assert alarms.active()[0].acknowledged_by == "ana"
    alarms.set("disk", "The folder is gone.")
    alarms.acknowledge("disk", "ana", seen.since)
    assert alarms.active()[0].acknowledged_by is None
