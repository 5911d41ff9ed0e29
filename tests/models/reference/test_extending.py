"""A few more good boards join a reference of many, and anything else takes teaching again."""

from pathlib import Path

import pytest

from agent.products.teach_job import TeachJob, run_job
from agent.store.good_boards import StoredGoodBoard
from agent.store.products import Product
from agent.store.references import reference_path
from boards.synthetic.unnamed import paint_fault
from models.folder import STARTER, ModelFolder
from models.inspector import Recipe
from models.reference import Reference, extending
from tests.support.boards import starter
from tests.support.references import bare, belt, photo, saved, taught

GOOD = bare()[0]
MARKED = paint_fault(GOOD, "splash", 3)[0]
MODEL = ModelFolder.open(STARTER)
EIGHT = [photo(GOOD, seed) for seed in range(8)]


@pytest.fixture(scope="module")
def reference(tmp_path_factory, backbone):
    return taught(tmp_path_factory.mktemp("good"), backbone, EIGHT)


@pytest.fixture(autouse=True)
def eight_are_many(monkeypatch):
    monkeypatch.setattr(extending, "LEAST_TO_EXTEND", 8)
    monkeypatch.setattr("agent.products.teach_job.LEAST_TO_EXTEND", 8)
    monkeypatch.setattr(extending, "_MOST_ADDED", 0.25)


def extended(reference, folder, frames, confirmed=(), **options):
    paths = saved(folder, frames)
    confirmed = [paths[number] for number in confirmed]
    return extending.extended(reference, paths, MODEL, confirmed=confirmed, threads=1, **options)


def verdicts(reference, *boards):
    return [
        starter().inspect(photo(one, 31), Recipe(reference=reference)).verdict for one in boards
    ]


def test_a_confirmed_board_makes_its_like_pass_and_blinds_no_other_place(reference, tmp_path):
    boards = GOOD, MARKED, paint_fault(GOOD, "splash", 4)[0]
    frames = [*EIGHT, photo(MARKED, 8)]
    nine = extended(reference, tmp_path, frames, confirmed=[8])
    assert verdicts(reference, *boards) == ["pass", "fail", "fail"]
    assert verdicts(nine, *boards) == ["pass", "pass", "fail"]
    assert (nine.boards[8].unusual, nine.boards[8].problem) == (True, "")

    (path := tmp_path / "nine").write_bytes(nine.to_bytes())
    frames.append(photo(GOOD, 9))
    ten = extended(Reference.open(path, 1), tmp_path, frames, confirmed=[8])
    assert verdicts(ten, *boards) == ["pass", "pass", "fail"]
    assert len({reference.id, nine.id, ten.id}) == 3 and ten.data.known_calls.boards == 10
    assert extended(ten, tmp_path, [*frames, photo(GOOD, 10)], confirmed=[8]) is None


@pytest.mark.parametrize(
    ("frames", "options"),
    [
        ([*EIGHT, photo(MARKED, 8)], {}),
        ([*EIGHT, belt()], {}),
        ([*EIGHT, EIGHT[0]], {}),
        ([*EIGHT[1:], photo(GOOD, 8), photo(GOOD, 9)], {}),
        ([*EIGHT, photo(GOOD, 8)], {"scale": 0.5}),
        ([*EIGHT, photo(GOOD, 8)], {"outline": [(200, 100), (480, 100), (480, 320)]}),
    ],
    ids=["a suspect", "no board", "a copy", "one removed", "another scale", "another outline"],
)
def test_any_other_change_takes_teaching(reference, tmp_path, frames, options):
    assert extended(reference, tmp_path, frames, **options) is None


def test_a_station_adds_a_board_without_teaching(reference, tmp_path):
    (file := reference_path(tmp_path, reference.id)).parent.mkdir()
    file.write_bytes(reference.to_bytes())
    paths = saved(tmp_path, [*EIGHT, photo(GOOD, 8)])
    pictures = tuple(
        StoredGoodBoard(path.stem, path.name, path.name, "a script", 0, False) for path in paths
    )
    job = TeachJob(Product("mk2", reference=reference.id), pictures, MODEL)
    result = run_job(job, tmp_path, Path("teaching would need these weights"), 1)
    assert [board.problem for board in result.version.boards] == [""] * 9
    assert Reference.open(reference_path(tmp_path, result.version.id)).id != reference.id
