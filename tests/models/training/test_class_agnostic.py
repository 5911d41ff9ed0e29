"""The detector with one row, which leaves names to the classifier."""

from dataclasses import replace

import numpy as np
import pytest

from boards.samples import STARTER_CLASSES
from export.folder import export_folder
from fedaoi import label_sums
from federation.tensors import Layout
from models.classifier.storage import read_sums
from models.folder import ModelFolder
from models.framing import ONE_PASS
from models.inspector import UNKNOWN, Inspector
from models.networks.architectures.yolov8_resnet import CLASS_AGNOSTIC
from models.networks.building import initial_weights
from models.networks.classes import class_rows, remap_classes
from models.training.finetune import FineTunePlan, fine_tune
from tests.support.boards import board, write_samples
from tests.support.data_commands import Command

NAME = CLASS_AGNOSTIC.name


@pytest.fixture(scope="module")
def weights(backbone):
    return initial_weights(NAME, STARTER_CLASSES)


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[n], other[n]) for n in one)


def trained(weights, classes, boards, plan):
    return fine_tune(weights, NAME, classes, boards, plan, scale=1, framing=ONE_PASS).weights


def test_its_weights_hold_nothing_that_sites_with_other_classes_disagree_about(weights):
    assert same(weights, initial_weights(NAME, ["stain"]))
    assert same(weights, remap_classes(weights, STARTER_CLASSES, ["stain", "spur"]))
    assert not class_rows(weights) and not Layout.of(weights).statistics


def test_it_learns_the_same_whatever_the_defects_are_called(weights, tmp_path):
    samples = write_samples(tmp_path, 2)

    def trained_as(name):
        boards = [
            replace(
                one,
                boxes=replace(one.boxes, labels=(name,) * len(one.boxes)),
                annotated_classes=frozenset([name]),
            )
            for one in samples
        ]
        return trained(weights, ["first", "last"], boards, FineTunePlan(1))

    first = trained_as("first")
    assert same(first, trained_as("last"))
    scores = "model.20.cv3.0.defect.weight"
    assert not np.array_equal(first[scores], weights[scores])


def test_a_site_rehearses_only_if_it_lacks_a_class(weights, tmp_path):
    samples = write_samples(tmp_path, 2)
    own = sorted({label for one in samples for label in one.boxes.labels})
    start = trained(weights, own, samples, FineTunePlan(1))
    plain = trained(start, own, samples, FineTunePlan(2, hold_absent_classes=False))
    assert same(plain, trained(start, own, samples, FineTunePlan(2)))
    assert not same(plain, trained(start, [*own, "stain"], samples, FineTunePlan(2)))


def test_a_large_set_gives_enough_examples_of_each_class(backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(label_sums, "ENOUGH_EXAMPLES", 2)
    (sample,) = write_samples(tmp_path, 1)
    common, rare = (
        replace(sample, boxes=replace(sample.boxes[[0]], labels=(name,))) for name in "ab"
    )
    sums = label_sums.sums_of_labels([common] * 9 + [rare], ONE_PASS, 1)
    assert sums.count_by_name == {"a": 2, "b": 1}


def test_with_no_classifier_its_calls_fail_a_board_as_unknown(weights, tmp_path):
    scores = "model.20.cv3.2.defect.bias"
    eager = weights | {scores: np.full_like(weights[scores], 5)}
    facts = {"architecture": NAME, "classes": ["stain"], "scale": 0.25, "thresholds": {}}
    folder = export_folder(eager, tmp_path / "model", framing=ONE_PASS, **facts)
    inspection = Inspector(folder, 1).inspect(board(2, 0)[0])
    assert (inspection.verdict, set(inspection.defects.labels)) == ("fail", {UNKNOWN})


def test_export_and_further_training_keep_the_classifier(weights, tmp_path, capsys):
    (sample,) = write_samples(tmp_path, 1)
    stained = replace(sample, boxes=replace(sample.boxes[[0]], labels=("stain",)))
    sums = label_sums.sums_of_labels([stained], ONE_PASS, 1)
    facts = {"architecture": NAME, "classes": ["stain", "speck"], "scale": 1, "thresholds": {}}
    first = export_folder(weights, tmp_path / "a", framing=ONE_PASS, sums=sums, **facts).path
    fedaoi, out = Command(capsys), tmp_path / "b"

    said = fedaoi.run("export", first, "--out", out, "--class-map", "stain=", code=2)
    assert "stain cannot be removed" in said.err
    fedaoi.run("export", first, "--out", out, "--class-map", "stain=flux")
    assert read_sums(ModelFolder.open(out)) == sums.renamed({"stain": "flux"})

    (data := tmp_path / "data").mkdir()
    (data / "classes.txt").write_text("speck\n")
    (data / "1.txt").write_text("0 .5 .5 .2 .2\n")
    sample.image.rename(data / f"1{sample.image.suffix}")
    fedaoi.run("train", data, "--from", out, "--out", out, "--steps=1", "--no-int8", "--threads=1")
    assert ModelFolder.open(out).manifest.examples == {"flux": 1, "speck": 1}
