import os

import pytest

from agent.capture.config import SourceConfig
from agent.capture.folder import FolderSource
from agent.store import Store
from agent.store.boards import FileMark
from agent.store.images import content_hash
from benchmarks.rig.mosquitto import wait_for
from tests.support.station import board_file, record, running_station, stored


class Watcher:
    """A folder source, polled by hand, whose captures are stored without being inspected."""

    def __init__(self, tmp_path, **settings):
        self.captures = []
        self.store = Store(tmp_path / "state")
        settings = {"kind": "folder", "path": tmp_path / "in", "settle_seconds": 0} | settings
        self.source = FolderSource(SourceConfig(**settings), self.store, self._submit)

    def _submit(self, capture):
        self.captures.append(capture)
        self.store.boards.mark_file(capture.file)
        capture.result.set_result(record("error") if capture.error else stored(self.store))

    def poll(self):
        self.captures.clear()
        self.source.poll()
        return [capture.name for capture in self.captures]


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def test_a_file_waits_until_it_is_whole(tmp_path, inbox):
    watcher, data = Watcher(tmp_path, give_up_seconds=600), board_file()
    for part in (b"", data[:2000], data[:2000] + bytes(len(data) - 2000)):
        (inbox / "a.jpg").write_bytes(part)
        assert watcher.poll() == []
    (inbox / "a.jpg").write_bytes(data)
    os.utime(inbox / "a.jpg", (5, 5))
    assert watcher.poll() == ["a.jpg"]
    assert watcher.captures[0].data == data


def test_a_file_waits_until_it_has_settled(tmp_path, inbox):
    (inbox / "a.jpg").write_bytes(board_file())
    assert Watcher(tmp_path, settle_seconds=600).poll() == []


def test_only_new_content_under_an_old_name_is_a_new_board(tmp_path, inbox):
    watcher, path = Watcher(tmp_path), inbox / "latest.jpg"
    path.write_bytes(board_file(1))
    assert (watcher.poll(), watcher.poll()) == (["latest.jpg"], [])
    os.utime(path, (5, 5))
    assert watcher.poll() == []
    path.write_bytes(board_file(2))
    assert watcher.poll() == ["latest.jpg"]


def test_a_share_that_goes_and_returns(tmp_path, inbox):
    watcher = Watcher(tmp_path)
    (inbox / "a.jpg").write_bytes(board_file())
    watcher.poll()
    inbox.rename(tmp_path / "away")
    assert watcher.poll() == []
    assert "No such file" in watcher.source.problem()
    inbox.mkdir()  # an empty mount point
    watcher.poll()
    (tmp_path / "away").replace(inbox)
    assert watcher.poll() == []
    assert watcher.source.problem() is None


def test_only_files_whose_image_was_stored_are_deleted(tmp_path, inbox):
    (inbox / "good.jpg").write_bytes(board_file())
    (inbox / "broken.jpg").write_bytes(b"broken")
    (inbox / "notes.txt").write_text("not a board")
    assert len(Watcher(tmp_path, delete_inspected=True, give_up_seconds=0).poll()) == 2
    assert sorted(path.name for path in inbox.iterdir()) == ["broken.jpg", "notes.txt"]


def test_each_file_has_one_verdict_across_a_restart(tmp_path, inbox):
    (inbox / "day 1").mkdir()
    files = {
        "day 1/Плата_77.PNG": board_file(1, suffix=".png"),
        os.fsdecode(b"caf\xe9_78.jpg"): board_file(2),
        "cut_79.jpg": board_file(3)[:3000],
    }
    for name, data in files.items():
        (inbox / name).write_bytes(data)
    settings = {
        "source": {"kind": "folder", "path": inbox, "settle_seconds": 0, "give_up_seconds": 0},
        "serial": {"file_name_pattern": r"_(\d+)$"},
    }
    with running_station(tmp_path, **settings) as running:
        wait_for(lambda: len(running.boards()) == 3)
    (inbox / "later_80.bmp").write_bytes(board_file(4, suffix=".bmp"))
    with running_station(tmp_path, **settings) as running:
        wait_for(lambda: running.boards(serial="80"))
        errors = [(board["serial"], board["verdict"] == "error") for board in running.boards()]
        assert sorted(errors) == [("77", False), ("78", False), ("79", True), ("80", False)]
        assert "truncated" in running.boards(serial="79")[0]["reason"]
        assert running.get("/api/status")["boards_inspected"] == 4


def inspected(store, path, data):
    """A file whose verdict is stored, as a crash just after that leaves it."""
    path.write_bytes(data)
    status = path.stat()
    stamp = f"{status.st_size}@{status.st_mtime_ns}"
    mark = FileMark(path.name.encode(), stamp, content_hash(data))
    return store.boards.add(record(image=store.images.add(path.stem, data)), file=mark)


def test_a_deletion_that_a_crash_prevented_is_made_up_for_if_the_copy_is_whole(tmp_path, inbox):
    watcher = Watcher(tmp_path, delete_inspected=True)
    inspected(watcher.store, inbox / "a.jpg", board_file(1))
    torn = inspected(watcher.store, inbox / "b.jpg", board_file(2))
    watcher.store.images.path(torn.image).write_bytes(b"")
    assert watcher.poll() == []
    assert [path.name for path in inbox.iterdir()] == ["b.jpg"]


def test_a_file_is_forgotten_once_it_and_its_verdict_are_both_gone(tmp_path, inbox):
    watcher = Watcher(tmp_path)
    store, names = watcher.store, ("both.jpg", "file.jpg", "verdict.jpg")
    both, _, verdict = (inspected(store, inbox / name, board_file()) for name in names)
    with store.database.write() as connection:
        connection.execute("DELETE FROM boards WHERE id IN (?, ?)", (both.id, verdict.id))
    for name in names[:2]:
        (inbox / name).unlink()
    assert watcher.poll() == []
    assert [bool(store.boards.file_mark(name.encode())) for name in names] == [False, True, True]
