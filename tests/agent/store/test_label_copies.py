import shutil
import time
from contextlib import closing

import pytest

from agent.store import Store
from agent.store.label_rows import Label
from agent.store.search import Search
from boards.boxes import Boxes
from boards.samples import Sample
from tests.support.station import board_file, running_station, stored

SPUR = Boxes.of([[10, 10, 30, 30]], ["spur"])


def label(store, board, note):
    base = store.boards.get(board.id).revision
    store.labels.save(board, Label("ana", time.time(), SPUR, note=note), base)


def histories(store):
    boards = store.boards.search(Search(), 99)
    return {b.uid: [each.to_json() for each in store.labels.history(b.id)] for b in boards}


@pytest.mark.parametrize("has_backup", [True, False])
def test_labels_newer_than_the_database_come_back_at_start(tmp_path, has_backup):
    state = tmp_path / "state"
    with closing(Store(state)) as store:
        early, unlabelled = stored(store, "fail"), stored(store, "fail")
        label(store, early, "in the backup")
    shutil.copy(state / "station.db", tmp_path / "backup")
    with closing(Store(state)) as store:
        label(store, early, "a correction")
        label(store, unlabelled, "on a board of the backup")
        label(store, stored(store, "pass"), "on a newer board")
        (tmp_path / "import.jpg").write_bytes(board_file(7))
        store.labels.import_sample(Sample(tmp_path / "import.jpg", SPUR), "import")
        before = histories(store)
    (state / "station.db").unlink()
    if has_backup:
        shutil.copy(tmp_path / "backup", state / "station.db")
        with closing(Store(state)) as store, store.database.write() as connection:
            connection.execute("UPDATE boards SET image = NULL WHERE revision = 0")
    (state / "labels/torn.json").write_text("{")

    with running_station(tmp_path) as running:
        store = running.station.store
        store.labels.reconcile_copies()
        assert histories(store) == before
        assert (store.labels.count(), store.labels.revision(), store.alerts.count()) == (4, 5, 0)
        assert all(board.sample.image.exists() for board in store.labels.labelled())


def test_a_missing_copy_is_made_at_start(tmp_path):
    with closing(Store(tmp_path)) as store:
        label(store, stored(store, "fail"), "only one")
        (copy,) = (tmp_path / "labels").iterdir()
        copy.unlink()
        store.labels.reconcile_copies()
        assert "only one" in copy.read_text()
