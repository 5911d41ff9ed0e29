"""A known fault is caught where it is too faint for the comparison alone."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from boards.boxes import intersections
from boards.synthetic.unnamed import paint_fault
from models.classifier import Classifier, Examples, FeatureExtractor, Sums
from models.examples import examples_on
from models.folder import STARTER, ModelFolder
from models.frame import Frame
from models.golden.geometry import warp_boxes
from models.inspector import Inspector, Recipe
from models.reference import Reference
from tests.support.faults import faulty
from tests.support.references import bare, photo, pose_of, taught


@pytest.fixture(scope="module")
def recipes(tmp_path_factory, backbone):
    """Without and with the knowledge of scratches, for a reference that was saved and opened."""
    folder = tmp_path_factory.mktemp("second-look")
    frames = [photo(bare()[0], seed) for seed in range(12)]
    (folder / "reference").write_bytes(taught(folder, backbone, frames).to_bytes())
    plain = Recipe(reference=Reference.open(folder / "reference", 1))
    extractor = FeatureExtractor(plain.reference.data.graph, 1)
    examples = (
        examples_on(Frame.of_array(image), fault, plain, lambda _: 1, extractor)
        for image, fault in (faulty("scratch", seed) for seed in range(8))
    )
    classifier = Classifier.of(Sums.of(Examples.join(examples)), extractor)
    return plain, replace(plain, classifier=classifier)


def faint_scratch(seed, strength):
    board, fault = paint_fault(bare()[0], "scratch", seed)
    board = cv2.addWeighted(board, strength, bare()[0], 1 - strength, 0)
    return photo(board, seed), warp_boxes(fault, pose_of(seed))


def test_more_faint_faults_are_caught_and_none_is_lost(recipes):
    inspector = Inspector(ModelFolder.open(STARTER), 1)
    boards = [faint_scratch(seed, 0.025 + 0.005 * (seed % 6)) for seed in range(100, 118)]
    without, knowing = (
        np.array(
            [
                intersections(inspector.inspect(image, recipe).defects.xyxy, fault.xyxy).any()
                for image, fault in boards
            ]
        )
        for recipe in recipes
    )
    assert knowing.sum() >= without.sum() + 2, (without, knowing)
    assert knowing[without].all()


def test_good_boards_get_the_same_verdicts(recipes):
    inspector = Inspector(ModelFolder.open(STARTER), 1)
    boards = [photo(bare()[0], seed) for seed in range(200, 210)]
    without, knowing = ([inspector.inspect(one, r).verdict for one in boards] for r in recipes)
    assert knowing == without
