from dataclasses import replace
from pathlib import Path

import pytest

from boards.boxes import Boxes
from boards.dataset import Sample

SPELLINGS = ["annotated_classes", "covered"]


@pytest.mark.parametrize("made_with", SPELLINGS)
@pytest.mark.parametrize("replaced_with", SPELLINGS)
@pytest.mark.parametrize("classes", [frozenset({"spur"}), None])
def test_the_first_releases_keyword_still_sets_the_annotated_classes(
    made_with, replaced_with, classes
):
    sample = Sample(Path("a.jpg"), Boxes.of(), **{made_with: frozenset({"short"})})
    assert replace(sample, group="b").covered == sample.annotated_classes == {"short"}
    changed = replace(sample, **{replaced_with: classes})
    assert changed.covered == changed.annotated_classes == classes
