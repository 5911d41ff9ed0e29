import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from boards.boxes import Boxes
from models.errors import ModelError
from models.evaluation.counts import BINS, Counts
from models.evaluation.metrics import BoardDetections, summarise
from models.evaluation.mistakes import confusion_matrix, trade_off

CLASSES = ["a", "b", "c"]


def random_outcomes(seed, boards=30):
    """Crowded boards with loose boxes, doubles, wrong classes, misses and false calls."""
    rng, outcomes = np.random.default_rng(seed), []
    for _ in range(boards):
        count = rng.integers(0, 8)
        corners = rng.uniform(0, 120, (count, 2))
        xyxy = np.hstack([corners, corners + rng.uniform(20, 50, (count, 2))])
        truth = Boxes.of(xyxy, rng.choice(CLASSES, count).tolist())
        near = truth[rng.integers(0, count, count * 2) if count else []]
        labels = [label if rng.random() < 0.8 else "a" for label in near.labels]
        loose = near.xyxy + rng.normal(0, 3, near.xyxy.shape)
        found = Boxes.of([*loose, (5, 5, 40, 40)], [*labels, "b"], rng.random(len(near) + 1))
        outcomes.append(BoardDetections(found, truth))
    return outcomes


def coco_scores(outcomes):
    def rows(boxes, image):
        for xyxy, size, label, score in zip(
            boxes.xyxy, boxes.sizes_wh, boxes.labels, boxes.confidence, strict=True
        ):
            box = {"bbox": [*xyxy[:2].tolist(), *size.tolist()], "area": 1, "iscrowd": 0}
            yield {**box, "image_id": image, "category_id": CLASSES.index(label), "score": score}

    truths = [row for image, o in enumerate(outcomes) for row in rows(o.truth, image)]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(outcomes))],
        "categories": [{"id": index} for index in range(len(CLASSES))],
        "annotations": [{**row, "id": number} for number, row in enumerate(truths, start=1)],
    }
    truth.createIndex()
    found = truth.loadRes([r for image, o in enumerate(outcomes) for r in rows(o.found, image)])
    scorer = COCOeval(truth, found, "bbox")
    scorer.evaluate()
    scorer.accumulate()
    return scorer.eval["precision"][..., 0, -1]


@pytest.mark.parametrize("seed", range(4))
def test_map_equals_pycocotools(seed):
    outcomes = random_outcomes(seed)
    ours, theirs = summarise(outcomes, {}), coco_scores(outcomes)
    assert 0.1 < ours["map50"] < 0.9
    assert ours["map50"] == pytest.approx(theirs[0].mean(), abs=1e-6)
    assert ours["map50_95"] == pytest.approx(theirs.mean(), abs=1e-6)
    for index, label in enumerate(CLASSES):
        assert ours["classes"][label]["map50"] == pytest.approx(theirs[0, :, index].mean())


SQUARES = [(100 * n, 0, 100 * n + 30, 30) for n in range(5)]
BY_HAND = BoardDetections(
    Boxes.of([SQUARES[0], SQUARES[1], SQUARES[4], SQUARES[2]], "abaa", [0.9, 0.8, 0.6, 0.2]),
    Boxes.of(SQUARES[:4], "aaaa"),
)


def test_precision_and_recall_are_at_the_thresholds():
    row = summarise([BY_HAND], {"a": 0.5, "b": 0.5})["classes"]["a"]
    assert (row["precision"], row["recall"]) == (0.5, 0.25)


def test_escapes_false_calls_and_wrong_classes_are_told_apart():
    matrix = confusion_matrix([BY_HAND], ["a", "b"], {"a": 0.5, "b": 0.5})
    assert matrix.tolist() == [[1, 1, 2], [0, 0, 0], [1, 0, 0]]
    assert trade_off([BY_HAND], np.array([0.1, 0.7])).tolist() == [[1, 1], [2, 0]]


def test_counts_add_up_and_give_nearly_the_exact_map():
    outcomes = random_outcomes(0, boards=200)
    pooled = Counts.from_json(Counts.of(outcomes[:80]).to_json()) + Counts.of(outcomes[80:])
    assert pooled.to_json() == Counts.of(outcomes).to_json()
    assert pooled.map50 == pytest.approx(summarise(outcomes, {})["map50"], abs=0.015)


def test_thresholds_fall_between_false_and_true_calls_given_enough_defects():
    board = BoardDetections(Boxes.of(SQUARES[:2], "aa", [0.61, 0.41]), Boxes.of(SQUARES[:1], "a"))
    defaults = {"a": 0.3, "unseen": 0.3}
    assert all(0.42 <= t <= 0.6 for t in Counts.of([board] * 20).thresholds(defaults).values())
    assert Counts.of([board] * 19).thresholds(defaults) == defaults


def test_a_detector_that_names_nothing_gets_one_threshold_for_all_classes():
    boards = [
        BoardDetections(Boxes.of(SQUARES[:2], name * 2, scores), Boxes.of(SQUARES[:1], name))
        for name, scores in (("a", [0.69, 0.51]), ("b", [0.31, 0.15]))
    ]
    counts, defaults = Counts.of(boards * 20), {"a": 0.3, "b": 0.3}
    assert len(set(counts.thresholds(defaults).values())) == 2
    assert len(set(counts.thresholds(defaults, "yolov8-agnostic").values())) == 1


@pytest.mark.parametrize(
    "row", [{"defects": -1}, {"true": [1] * BINS}, {"false": [0]}, {"defects": 1.5}, {"box": 1}]
)
def test_impossible_counts_are_refused(row):
    with pytest.raises(ModelError, match=r"impossible counts at classes\.a"):
        Counts.from_json({"boards": 1, "classes": {"a": row}})
