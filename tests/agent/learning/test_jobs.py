"""The gate, training and INT8 see a taught product's boards as the line does."""

import numpy as np
import pytest

from agent.learning import jobs
from agent.learning.line_boards import LineBoards
from boards.boxes import Boxes
from boards.images import encode_image
from models.folder import STARTER, ModelFolder
from models.frame import Frame
from models.training.pool import BoardPool
from tests.support.federation import nudged_starter
from tests.support.references import bare, photo, with_defects
from tests.support.station import running_station
from tests.support.teaching import add_good, proof, teaching

DEFECTIVE, TRUTH = with_defects()


@pytest.fixture(scope="module")
def line(tmp_path_factory, backbone):
    """A station, and its record of one labelled board that lay turned on a textured belt."""
    with running_station(tmp_path_factory.mktemp("station")) as running:
        for seed in range(5):
            add_good(running, encode_image(photo(bare()[0], seed)), f"{seed}.jpg")
        teaching(running)
        board = running.inspect(encode_image(photo(DEFECTIVE, 9, degrees=200, skew=10)))
        named = [one for one in board["defects"] if one["label"] != "unknown"]
        assert sorted(one["label"] for one in named) == sorted(TRUTH.labels)
        running.label(board, named).raise_for_status()
        yield running, board


def line_boards(running):
    port = running.station.learning_port
    return LineBoards.of((one.sample for one in port.labelled_boards()), port.recipes())


def test_the_gate_and_the_line_give_the_same_boxes(line):
    running, board = line
    ((_, inspection),) = line_boards(running).inspected(ModelFolder.open(STARTER), 1)
    assert inspection.reference == board["reference"]
    on_the_line = Boxes.from_json(board["defects"])
    assert inspection.defects.labels == on_the_line.labels
    assert inspection.defects.confidence == pytest.approx(on_the_line.confidence, abs=1e-4)
    # The gate also keeps fainter calls, which have a slight say in where a box lies.
    assert inspection.defects.xyxy == pytest.approx(on_the_line.xyxy, abs=0.5)


def test_training_gets_the_golden_board_that_the_line_lays_over_the_frame(line):
    running, _ = line
    (sample,) = line_boards(running).samples
    (board,) = BoardPool([sample], 1, np.random.default_rng(0), with_golden=True).boards
    recipe = running.station.products.load("default").recipe
    assert (board.fine.golden == recipe.locate(Frame.of_file(sample.image), 1).golden_at(1)).all()


def test_a_candidate_is_scored_as_it_would_be_once_the_product_is_taught_for_it(line, tmp_path):
    running, _ = line
    candidate, boards = nudged_starter(tmp_path / "candidate", 1), line_boards(running)
    known = boards.recipes["default"].open(1, candidate).reference
    assert (known.model, known.data.known_calls.boards) == (candidate.manifest.id, 5)
    assert [counts.map50 for counts in jobs.score([candidate.path, STARTER], boards, 1)] == [1, 1]


def test_the_gate_leaves_out_the_zones_that_the_line_does(line):
    running, _ = line
    running.http.put(
        "/api/products/default", json={"ignore": [[0, 0, 400, 416]]}
    ).raise_for_status()
    held = proof(running, "held")["last"]
    running.send("POST", "/api/products/default/proof/approve", proof=held["id"])
    (sample,) = (boards := line_boards(running)).samples
    ((_, inspection),) = boards.inspected(ModelFolder.open(STARTER), 1)
    assert len(inspection.defects) == len(running.inspect(sample.image.read_bytes())["defects"]) < 3
