"""A known fault is caught where it is too faint among the parts for the comparison alone."""

from dataclasses import replace

import pytest

from boards.boxes import intersections, iou
from models.backbone.graph import build_graph
from models.classifier import Classifier, Examples, FeatureExtractor, Sums
from models.examples import examples_on
from models.folder import STARTER, ModelFolder
from models.frame import Frame
from models.inspector import Inspector, Recipe
from models.reference import Reference
from models.reference.signatures import Signatures
from tests.support.assemblies import on_belt, splashed
from tests.support.references import taught


@pytest.fixture(scope="module")
def recipes(tmp_path_factory, backbone):
    """Without and with the knowledge of splashes, for a reference that was saved and opened."""
    folder = tmp_path_factory.mktemp("second-look")
    frames = [on_belt(seed) for seed in range(16)]
    (folder / "reference").write_bytes(taught(folder, backbone, frames).to_bytes())
    plain = Recipe(reference=Reference.open(folder / "reference", 1))
    extractor = FeatureExtractor(build_graph(backbone), 1)
    examples = (
        examples_on(Frame.of_array(image), fault, plain, lambda _: 1, extractor)
        for image, fault in (splashed(plain, seed) for seed in range(50, 60))
    )
    classifier = Classifier.of(Sums.of(Examples.join(examples)), extractor)
    return plain, replace(plain, classifier=classifier)


def inspected(image, recipes):
    inspector = Inspector(ModelFolder.open(STARTER), 1)
    return [inspector.inspect(image, recipe) for recipe in recipes]


def test_a_recipe_that_was_prepared_fits_nothing_on_its_first_board(recipes, monkeypatch):
    fresh = replace(recipes[1], classifier=replace(recipes[1].classifier))
    fresh.prepare(None)
    monkeypatch.setattr(Signatures, "__init__", None)
    assert inspected(splashed(fresh, 100)[0], [fresh])[0].verdict == "fail"


def test_a_fault_that_would_escape_is_caught(recipes):
    image, fault = splashed(recipes[0], 100)
    without, knowing = inspected(image, recipes)
    assert (without.verdict, knowing.verdict) == ("pass", "fail")
    assert intersections(knowing.defects.xyxy, fault.xyxy).all()
    assert knowing.anomaly_score >= knowing.thresholds["unknown"]


def test_a_fault_that_the_comparison_sees_gets_one_box_and_its_name(recipes):
    without, knowing = inspected(splashed(recipes[0], 102)[0], recipes)
    assert 0 < iou(knowing.defects.xyxy, without.defects.xyxy).item() < 1
    assert (knowing.defects.labels, knowing.found_as) == (("splash",), ("unknown",))


def test_it_passes_no_board_that_failed_and_seldom_fails_a_good_one(recipes):
    pairs = (inspected(on_belt(seed), recipes) for seed in range(200, 225))
    verdicts = [(without.verdict, knowing.verdict) for without, knowing in pairs]
    assert ("fail", "fail") in verdicts and ("fail", "pass") not in verdicts
    assert verdicts.count(("pass", "fail")) <= 2
