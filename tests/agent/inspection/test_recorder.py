"""Verdicts that the database will not take."""

import os
from contextlib import closing

import pytest

from agent.inspection.recorder import Recorder
from agent.inspection.view_result import InspectedBoard
from agent.store import Store, overflow
from agent.store.boards import FileMark
from agent.store.outbox import OutboxMessage
from rig.mosquitto import wait_for
from tests.support.station import record


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield store


def limit_pages(store, pages):
    with store.database.write() as connection:
        connection.execute(f"PRAGMA max_page_count = {pages}")


def hold(store, count):
    recorder = Recorder(store)
    limit_pages(store, 1)
    boards = [record("fail", [("spur", 5, 5)], source="long" * 2000) for _ in range(count)]
    marks = [FileMark(b"caf\xe9 %d" % number, "1@2", "hash") for number in range(count)]
    for board, mark in zip(boards, marks, strict=True):
        assert (
            recorder.record(InspectedBoard(board), mark, OutboxMessage("result", board.uid)).id
            is None
        )
    return recorder, boards, marks


def uids(store):
    return [row[0] for row in store.database.read("SELECT uid FROM boards ORDER BY id")]


def test_waiting_verdicts_outlive_restarts_and_are_stored_once(store, tmp_path):
    _, boards, marks = hold(store, 3)
    restarted = Recorder(store)
    assert [restarted.file_mark(mark.name) for mark in marks] == marks
    assert "3 waiting" in restarted.problem() and "restart" not in restarted.problem()

    uncleared = (tmp_path / "overflow").read_bytes()
    limit_pages(store, 10**6)
    wait_for(lambda: restarted.catch_up() or not restarted.problem())
    (tmp_path / "overflow").write_bytes(uncleared)  # as a crash just after the last write leaves it
    assert Recorder(store).problem() is None
    assert uids(store) == [board.uid for board in boards]
    assert [message.payload for _, message in store.outbox.after(0, 9)] == uids(store)
    assert store.boards.get(1).defects.to_json() == boards[0].defects.to_json()
    assert store.boards.file_mark(marks[0].name) == marks[0]


def test_the_room_is_claimed_in_advance_and_the_alarm_tells_when_it_is_used_up(
    store, tmp_path, monkeypatch
):
    monkeypatch.setattr(overflow, "SIZE_BYTES", 1000)
    recorder, _, _ = hold(store, 9)
    assert "A restart now would lose some" in recorder.problem()
    assert (tmp_path / "overflow").stat().st_size == 1000


def test_a_record_that_can_wait_no_longer_is_counted_and_logged(store, monkeypatch, caplog):
    monkeypatch.setattr("agent.inspection.recorder._MAX_WAITING", 2)
    recorder, _, _ = hold(store, 5)
    assert "the oldest 3 are lost" in recorder.problem()
    assert caplog.text.count("A record is lost") == 3


def test_an_entry_that_was_cut_short_is_dropped_and_written_over(tmp_path):
    path = tmp_path / "overflow"
    first = overflow.Overflow(path)
    first.open()
    assert path.stat().st_blocks * 512 >= overflow.SIZE_BYTES
    assert first.append(b"whole") and first.append(os.urandom(500))
    with path.open("r+b") as file:
        file.seek(300)
        file.write(bytes(300))
    second = overflow.Overflow(path)
    assert second.open() == [b"whole"]
    second.append(b"next")
    assert overflow.Overflow(path).open() == [b"whole", b"next"]
