from collections import Counter
from pathlib import Path

from agent.learning.selection import for_round, restrict_to_classes, split
from boards.boxes import Boxes
from boards.samples import Sample
from rig.sites import Labelled


def board(number, *labels, false_call=False, sampled_pass=False):
    boxes = Boxes.of([[0, 0, 9, 9]] * len(labels), labels)
    cleared = Boxes.of([[0, 0, 9, 9]], ["short"]) if false_call else Boxes.of()
    return Labelled(Sample(Path(), boxes, false_calls=cleared), f"SN{number}", number, sampled_pass)


def keys(boards):
    return {each.key for each in boards}


def test_the_hold_out_is_fixed_by_key_and_includes_sampled_passes():
    boards = [board(number, sampled_pass=number % 10 == 0) for number in range(1000)]
    early, late = split(boards[:300], 0.2, 1000), split(boards[::-1], 0.2, 1000)
    assert keys(early.hold_out) == keys(late.hold_out) & keys(boards[:300])
    assert 170 < len(late.hold_out) < 230
    assert 10 < sum(each.sampled_pass for each in late.hold_out) < 30
    bounded = split(boards, 0.2, 50)
    assert len(bounded.hold_out) == 50 and keys(bounded.training) == keys(late.training)
    assert not keys(late.training) & keys(late.hold_out)


def test_a_round_takes_all_new_labels_and_a_bounded_balanced_replay():
    old = [board(number, "short") for number in range(1, 500)]
    old += [board(number, "spur") for number in range(500, 505)]
    old += [board(number, false_call=True) for number in range(505, 600)]
    new = [board(number, "open") for number in range(600, 640)]
    chosen = for_round(old + new, learned=599, max_new=100, max_replay=25, seed=1)
    kinds = Counter(each.sample.boxes.labels for each in chosen)
    assert kinds == {("open",): 40, ("short",): 10, ("spur",): 5, (): 10}
    assert keys(chosen) != keys(for_round(old + new, 599, 100, 25, seed=2))


def test_too_many_new_labels_are_bounded_and_none_still_leaves_something_to_train_on():
    boards = [board(number, "short", "spur") for number in range(1, 101)]
    chosen = for_round(boards, learned=0, max_new=10, max_replay=5, seed=0)
    assert len(keys(chosen)) == len(chosen) == 15 and keys(boards[-10:]) < keys(chosen)
    assert len(for_round(boards, learned=100, max_new=10, max_replay=0, seed=0)) == 10


def test_boxes_of_classes_that_the_model_lacks_are_left_out():
    assert restrict_to_classes(board(1, "short", "burr").sample, ["short"]).boxes.labels == (
        "short",
    )
