from agent.labelling.rules import count_calls, priority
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


def test_the_ordinary_variation_of_a_good_board_is_not_queued():
    def queued(label, score):
        near_miss = Boxes.of([[0, 0, 20, 20]], [label], [score])
        return priority(Boxes.of(), near_miss, {label: 0.4}) is not None

    assert (queued("spur", 0.3), queued("unknown", 0.3), queued("unknown", 0.38)) == (
        True,
        False,
        True,
    )


def test_a_resized_or_renamed_call_is_not_false():
    truth = Boxes.of([[5, 5, 12, 12], [100, 100, 120, 120]], ["short", "spur"])
    outcome = count_calls(spur(0.9), truth)
    assert (outcome.false_calls, outcome.missed) == (0, 1)
