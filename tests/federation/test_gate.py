from collections import Counter

import pytest

from federation.gate import (
    PairedScores,
    Rules,
    Shortfall,
    compare,
    judge,
)


def scores(**classes):
    """Each class is (defects, the candidate's gain)."""
    return PairedScores(
        {name: defects for name, (defects, _) in classes.items()},
        {name: 0.5 + gain for name, (_, gain) in classes.items()},
        dict.fromkeys(classes, 0.5),
    )


def pool(reports):
    defects, gains = Counter(), Counter()
    for report in reports:
        for name, count in report.defects.items():
            defects[name] += count
            gains[name] += count * (report.candidate[name] - 0.5)
    return scores(**{name: (count, gains[name] / count) for name, count in defects.items()})


@pytest.mark.parametrize(
    ("classes", "verdict", "reason"),
    [
        ({"a": (20, 0)}, "pass", "+0.000 on 20 defects"),
        ({"a": (20, -0.001)}, "fail", "mAP50 is 0.001 below"),
        ({"a": (19, -0.5)}, "abstain", "19 hold-out defects are too few"),
        ({"a": (20, 0.3), "b": (20, -0.05)}, "pass", "+0.125"),
        ({"a": (20, 0.3), "b": (20, -0.06)}, "fail", "AP50 of b is 0.060 below"),
        ({"a": (20, 0.01), "b": (19, -0.5)}, "pass", "+0.010"),
        ({"a": (12, -0.2), "b": (12, -0.2)}, "fail", "mAP50 is 0.200 below"),
        ({"a": (20, 0), "b": (12, -0.2), "c": (12, 0.3)}, "pass", "+0.033"),
    ],
)
def test_one_hold_out(classes, verdict, reason):
    finding = compare(scores(**classes), Rules(), Shortfall())
    assert finding.verdict == verdict and reason in finding.reason


@pytest.mark.parametrize(
    ("rules", "step"),
    [
        (Rules(), scores(a=(50, 0.1), b=(50, -0.02))),
        (Rules(tolerance=0.05, class_tolerance=1), scores(a=(50, -0.02))),
    ],
)
def test_small_losses_cannot_add_up(rules, step):
    shortfall, verdicts = Shortfall(), []
    for _ in range(4):
        finding = compare(step, rules, shortfall)
        verdicts.append(finding.verdict)
        shortfall = finding.shortfall if finding.verdict == "pass" else shortfall
    assert verdicts == ["pass", "pass", "fail", "fail"]


def test_a_gain_pays_off_a_shortfall_but_is_not_saved_up():
    shortfall = compare(scores(a=(50, 0.4)), Rules(), Shortfall(0.02, {"a": 0.04})).shortfall
    assert shortfall == Shortfall(0, {"a": 0})


@pytest.mark.parametrize(
    ("sites", "verdict", "overruled"),
    [
        ([(19, 0.3), (19, 0.3)], "abstain", None),
        ([(20, 0.01), (19, -0.5)], "pass", None),
        ([(50, 0.5), (15, -0.1), (15, -0.1)], "abstain", None),
        ([(50, 0.5), (15, 0.1), (15, -0.1)], "pass", None),
        ([(50, 0.2), (50, -0.1)], "pass", None),
        ([(50, 0.1), (50, -0.2)], "fail", None),
        ([(50, 0.02), (50, 0.02), (50, -0.5)], "pass", "2"),
        ([(10**6, -0.01), (50, 0.1), (50, 0.1)], "pass", "0"),
        ([(50, 0.02), (50, -0.01), (50, -0.5)], "fail", None),
        ([(50, 0.01)] * 3 + [(50, -0.3)] * 2, "fail", None),
        ([(50, 0.5), (50, -0.02), (50, -0.02)], "fail", None),
        ([(50, 0.5), (50, -0.005), (50, -0.005)], "pass", None),
    ],
)
def test_the_fleet(sites, verdict, overruled):
    reports = {str(number): scores(a=site) for number, site in enumerate(sites)}
    finding = judge(reports, pool, Rules(), Shortfall())
    assert (finding.verdict, finding.overruled) == (verdict, overruled)
