"""The control charts, as a pure decision."""

import re

import numpy as np
import pytest

from agent.monitoring.drift import DriftWatch
from models.golden.frame_check import Conditions
from models.reference.calibration import confidence
from tests.support.station import record

USUAL = {"light": 120, "focus": 0.2, "centre_x": 0.5, "centre_y": 0.5}


def readings(rng, **changes):
    """Each scatters by 3% of its usual value."""
    return {name: value * rng.normal(1, 0.03) for name, value in (USUAL | changes).items()}


class Line:
    def __init__(self, seed=0, good_boards=16):
        self.rng, self.watch = np.random.default_rng(seed), DriftWatch()
        self.teach(good_boards)

    def teach(self, count=16, **changes):
        self.good = [Conditions(**readings(self.rng, **changes)) for _ in range(count)]

    def alarm_after(self, score=None, product="default", **changes):
        score = self.rng.normal() if score is None else score
        fields = readings(self.rng, **changes) | {"anomaly_score": confidence(score)}
        board = record("pass" if score < 1.645 else "fail", product=product, **fields)
        self.watch.add([(board, self.good)])
        return self.watch.alarm()[0]


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_line_raises_no_alarm(seed):
    line = Line(seed)
    assert not any(line.alarm_after() for _ in range(500))


@pytest.mark.parametrize(
    ("name", "step", "words"),
    [
        ("light", 0.99, "Light is drifting: [89]% darker"),
        ("light", 1.01, "Light is drifting: [89]% brighter"),
        ("focus", 0.99, "Focus is drifting: 1.% less fine detail"),
        ("centre_x", 0.99, "Position is drifting: boards lie .% of the picture further left"),
        ("centre_y", 1.01, "Position is drifting: boards lie .% of the picture further down"),
    ],
)
def test_a_slow_drift_is_named_within_18_boards_and_its_alarm_ends_with_it(name, step, words):
    line = Line()
    alarms = [line.alarm_after(**{name: USUAL[name] * step**number}) for number in range(19)]
    assert not any(alarms[:10]) and alarms[-1]
    assert re.match(words, next(filter(None, alarms)))
    assert line.watch.alarm()[1] == (name,)
    assert [line.alarm_after() for _ in range(8)][-1] is None


def test_one_odd_picture_sharper_pictures_and_true_faults_are_no_drift():
    line = Line()
    assert line.alarm_after(light=85) is None
    assert not any(line.alarm_after(focus=0.4) for _ in range(30))
    assert not any(line.alarm_after(score=9) for _ in range(30))


def test_boards_that_only_just_pass_raise_the_alarm():
    line = Line()
    assert "anomaly score is drifting" in [line.alarm_after(score=1.5) for _ in range(8)][-1]


def test_good_boards_in_the_new_light_end_the_alarm_at_once():
    line = Line()
    assert [line.alarm_after(light=80) for _ in range(10)][-1]
    line.teach(light=80)
    assert not any(line.alarm_after(light=80) for _ in range(10))
    line.teach(light=200)
    assert not any(line.alarm_after(light=200) for _ in range(10))


def test_each_product_has_its_own_chart_and_too_few_good_boards_set_no_limits():
    line = Line()
    assert [line.alarm_after(light=80) for _ in range(10)][-1]
    assert line.alarm_after(product="other") is None
    assert line.alarm_after(light=80)
    line = Line(good_boards=3)
    assert not any(line.alarm_after(light=80) for _ in range(20))
    assert line.watch.charts["default"][0].level == pytest.approx(80, rel=0.05)
