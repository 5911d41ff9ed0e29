"""Labels that earlier releases stored, in the database and in the copies."""

import json
import time
from contextlib import closing

import pytest

from agent.store import Store
from agent.store.boards import values_of
from agent.store.label_copies import copy_name
from agent.store.label_rows import Label
from agent.store.migrations import MIGRATIONS
from agent.store.search import Search
from boards.boxes import Boxes
from service.database import Database
from tests.support.station import board_file, record

NAMED = {"label": "splash", "confidence": 1.0, "xyxy": [10.0, 10.0, 30.0, 30.0]}
CALL = {"label": "spur", "confidence": 0.9, "xyxy": [100.0, 100.0, 120.0, 120.0]}
STORED = {
    "one named": ("fail", [CALL, NAMED]),
    "one cleared": ("fail", [CALL]),
    "all seen": ("fail", [NAMED]),
    "imported with a score": ("imported", [CALL]),
}


def insert(db, table, row):
    db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)


def write_old_state(folder):
    """Labels from 0.2.0's Gallery. As in 0.1.0, none notes its board's place in the queue."""
    schema = next(n for n, script in enumerate(MIGRATIONS) if "unseen_calls" in script)
    (folder / "labels").mkdir()
    (folder / "board.jpg").write_bytes(board_file())
    with closing(Database(folder / "station.db", MIGRATIONS[:schema])) as old, old.write() as db:
        columns = {column["name"] for column in db.execute("PRAGMA table_info(boards)")}
        for revision, (serial, (verdict, boxes)) in enumerate(STORED.items(), 1):
            waits = 1.0 if serial.startswith("one") else None
            about = {"serial": serial, "image": "board.jpg", "priority": waits}
            about["lot"] = "Große-Ü" if waits else "WO-7"
            board = record(verdict, [("spur", 100, 100)], revision=revision, **about)
            row = {name: value for name, value in values_of(board).items() if name in columns}
            row["id"] = revision
            insert(db, "boards", row)
            label = {"revision": revision, "board_id": row["id"], "time": 1.0, "author": "ana"}
            label |= {"note": "", "boxes": json.dumps(boxes), "false_calls": "[]"}
            label |= {"covered": '["spur"]'}
            insert(db, "labels", label)
            names = [(row["id"], box["label"]) for box in boxes]
            db.executemany("INSERT INTO labelled_boxes VALUES (?, ?)", names)
            copy = {"format_version": 1, "board": row, "label": label}
            (folder / "labels" / copy_name(board.uid, 1.0)).write_text(json.dumps(copy))


@pytest.mark.parametrize("source", ["database", "copies"])
def test_calls_that_nobody_saw_leave_the_stored_labels(tmp_path, source):
    write_old_state(tmp_path)
    if source == "copies":
        (tmp_path / "station.db").unlink()
    with closing(Store(tmp_path)) as store:
        store.labels.reconcile_copies()
        labels = [store.labels.history(board)[0].to_json() for board in (1, 2, 3, 4)]
        assert [(one["boxes"], one["unseen_calls"], one["decides"]) for one in labels] == [
            ([NAMED], [CALL], True),
            ([], [CALL], False),
            ([NAMED], [], True),
            ([CALL], [], True),
        ]
        assert {(one["author"], *one["annotated_classes"]) for one in labels} == {("ana", "spur")}
        assert store.quality.labelled(0, "") == [
            {"label": "splash", "defects": 2},
            {"label": "spur", "defects": 1},
        ]
        assert store.queue.count() == 2


def test_undoing_a_label_of_the_first_release_queues_its_board_again(tmp_path):
    write_old_state(tmp_path)
    with closing(Store(tmp_path)) as store:
        store.labels.undo(store.boards.get(3), 3, Label("ana", time.time(), Boxes.of(), undo=True))
        assert "all seen" in [board.serial for board in store.queue.head(9, 0)]


def test_lots_that_were_stored_before_match_in_any_case_and_script(tmp_path):
    write_old_state(tmp_path)
    with closing(Store(tmp_path)) as store:
        for lot in ("grosse-ü", "wo-7", "grosse-u"):
            store.boards.add(record(lot=lot))
        for typed in ("GROSSE-U\N{COMBINING DIAERESIS}", "Wo-7"):
            assert len(store.boards.search(Search(lot=typed), 9)) == 3
            assert store.quality.totals(lot=typed)["passed"] == 1
