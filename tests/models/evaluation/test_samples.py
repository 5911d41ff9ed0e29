"""What counts when a model is scored by defect."""

from pathlib import Path

from boards.boxes import Boxes
from boards.samples import Sample
from models.evaluation.samples import outcome_of
from models.inspector import LARGE_FAULT, UNKNOWN, Inspection


def test_calls_that_are_no_class_of_the_detector_are_not_scored():
    calls = Boxes.of([[0, 0, 9, 9]] * 3, [UNKNOWN, "short", LARGE_FAULT])
    outcome = outcome_of(Sample(Path("a.png"), Boxes.of()), Inspection("fail", calls))
    assert outcome.found.labels == ("short",)
