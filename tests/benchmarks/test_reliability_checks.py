"""Each check of the drills and the soak must be able to fail."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from benchmarks.drills.drill import Drill
from benchmarks.drills.product_kills import ViewState, is_whole
from benchmarks.soak.levelling import Levels
from rig.ledger import Ledger, SavedLabel

PASS = {"source": "a", "uid": "1", "verdict": "pass", "model": "m", "thresholds": {"spur": 0.3}}
SECOND = PASS | {"uid": "2"}


@pytest.mark.parametrize(
    ("records", "told", "fault"),
    [
        ([PASS], {"published": [PASS, PASS], "replies": [PASS]}, None),
        ([], {}, "a has 0 verdicts"),
        ([], {"unanswered": {"a"}}, None),
        ([PASS, PASS], {"published": [PASS]}, "a has 2 verdicts"),
        ([PASS], {"published": [PASS, SECOND], "written_off": {"a"}}, "a has 2 verdicts"),
        ([PASS], {"replies": [PASS | {"verdict": "fail"}]}, "a has 2 verdicts"),
        ([], {"replies": [PASS]}, "a has a verdict but no record"),
        ([], {"published": [PASS], "written_off": {"a"}}, None),
        ([PASS], {}, "the verdict of a never reached the plant's broker"),
        ([PASS], {"published": [PASS, PASS | {"source": "b"}]}, "b was never sent"),
    ],
)
def test_exactly_one_verdict(records, told, fault):
    assert Ledger({"a": "clean"}, **told).verdict_faults(records) == ([fault] if fault else [])


def test_only_a_clean_board_that_a_model_saw_may_pass():
    assert Ledger({"a": "clean"}).false_passes([PASS]) == []
    assert Ledger({"a": "clean"}).false_passes([PASS | {"thresholds": {}}])
    assert Ledger({"a": "unreadable"}).false_passes([PASS])
    assert Ledger({"a": "defective"}, published=[PASS]).false_passes([])


def test_a_label_survives_only_with_its_boxes_and_image():
    label = SavedLabel("1", "label 0", [("spur", [1, 1, 9, 9])], "hash")
    ledger = Ledger(labels=[label])
    assert ledger.lost_labels([replace(label)]) == []
    for stored in ([], [replace(label, boxes=[])], [replace(label, image_hash="other")]):
        assert len(ledger.lost_labels(stored)) == 1


def test_a_product_is_whole_only_with_every_view_board_and_setting():
    view = ViewState(0.4, good_boards=frozenset("abc"), taught_from=frozenset("ab"))
    wanted = {"top": view, "bottom": view}
    assert is_whole(wanted | {"top": replace(view, taught_from=frozenset("abc"))}, wanted)
    assert not is_whole({"top": view}, wanted)
    for change in (
        {"threshold": 0.5},
        {"good_boards": frozenset("ab")},
        {"taught_from": frozenset("a")},
        {"taught_from": frozenset("abx")},
    ):
        assert not is_whole(wanted | {"bottom": replace(view, **change)}, wanted)


@pytest.mark.parametrize(("seconds", "status", "faults"), [(9, 0, 0), (11, 0, 1), (1, -15, 1)])
def test_a_stop_must_be_quick_and_clean(tmp_path, seconds, status, faults):
    drill, process = Drill(tmp_path), SimpleNamespace(returncode=status)
    drill.stop(SimpleNamespace(name="agent", terminate=lambda: seconds, process=process))
    assert len(drill.faults) == faults


def test_a_leak_is_not_level_but_warm_up_and_a_sawtooth_are():
    sawtooth = [min(step, 200) + 5 * (step % 15) for step in range(900)]
    assert Levels.of(sawtooth).is_level(3)
    assert not Levels.of([value + step / 50 for step, value in enumerate(sawtooth)]).is_level(3)
