from agent.review import judge, priority
from boards.boxes import Boxes

THRESHOLDS = {"spur": 0.4}


def spur(score):
    return Boxes.of([[0, 0, 20, 20]], ["spur"], [score])


def test_doubt_comes_first():
    nothing = Boxes.of()
    ranks = [
        priority(spur(0.45), nothing, THRESHOLDS),
        priority(nothing, spur(0.38), THRESHOLDS),
        priority(spur(0.99), nothing, THRESHOLDS),
        priority(spur(0.45), nothing, THRESHOLDS, repeated=True),
    ]
    assert ranks == sorted(ranks, reverse=True)
    assert priority(nothing, spur(0.1), THRESHOLDS) is None


def test_a_resized_or_renamed_call_is_not_false():
    truth = Boxes.of([[5, 5, 12, 12], [100, 100, 120, 120]], ["short", "spur"])
    outcome = judge(spur(0.9), truth)
    assert (outcome.false_calls, outcome.missed) == (0, 1)
