import os
import shutil
import time
from types import SimpleNamespace

from agent.capture.folder import incomplete_files
from agent.capture.folder.listing import Sighting
from agent.capture.source import NO_TICKET
from agent.store.boards import FileMark
from agent.store.images import content_hash
from boards.picture_files import describe_others, list_folder
from rig.mosquitto import wait_for
from tests.support.plc import MODBUS, Plc
from tests.support.station import (
    board_file,
    defective,
    record,
    running_station,
)
from tests.support.watched_folder import Watcher


def test_only_new_content_under_an_old_name_is_a_new_board(tmp_path, inbox):
    watcher, path = Watcher(tmp_path), inbox / "latest.jpg"
    path.write_bytes(board_file(1))
    assert (watcher.poll(), watcher.poll()) == (["latest.jpg"], [])
    os.utime(path, (5, 5))
    assert watcher.poll() == []
    path.write_bytes(board_file(2))
    assert watcher.poll() == ["latest.jpg"]


def busy_watcher(tmp_path, inbox):
    """One that is inspecting a file until `inspected` is set, so that later ones must wait."""
    watcher = Watcher(tmp_path)
    watcher.poll()
    (inbox / "first.jpg").write_bytes(board_file())
    watcher.poll()
    watcher.inspected = watcher.captures[0].progress.inspected
    watcher.inspected.clear()
    return watcher


def test_a_waiting_picture_that_is_deleted_or_written_over_gets_an_error(tmp_path, inbox):
    watcher = busy_watcher(tmp_path, inbox)
    for seed, name in enumerate(("deleted.jpg", "latest.jpg"), 1):
        (inbox / name).write_bytes(board_file(seed))
    assert watcher.poll() == []
    (inbox / "deleted.jpg").unlink()
    (inbox / "latest.jpg").write_bytes(board_file(3))
    watcher.inspected.set()
    assert watcher.poll() == ["latest.jpg", "deleted.jpg", "latest.jpg"]
    lost, deleted, newer = watcher.captures
    assert "written over" in lost.error and "deleted" in deleted.error
    assert (newer.data, newer.trigger.ticket) == (board_file(3), 4)


def test_a_waiting_file_that_is_finished_or_renamed_gets_no_error(tmp_path, inbox):
    watcher, data = busy_watcher(tmp_path, inbox), board_file(1)
    for name in ("paused.jpg", "partial.jpg"):
        (inbox / name).write_bytes(data[:2000])
    (inbox / "whole.jpg").write_bytes(board_file(2))
    assert watcher.poll() == watcher.poll() == []
    for name in ("paused.jpg", "partial.jpg"):
        (inbox / name).write_bytes(data)
    (inbox / "partial.jpg").rename(inbox / "SN1.jpg")
    (inbox / "whole.jpg").rename(inbox / "SN2.jpg")
    watcher.inspected.set()
    assert sorted(watcher.poll()) == ["SN1.jpg", "SN2.jpg", "paused.jpg"]
    assert not any(capture.error for capture in watcher.captures)


def test_a_backlog_file_that_goes_gets_an_error_unless_it_has_its_verdict(tmp_path, inbox):
    (inbox / "done.jpg").write_bytes(board_file(1))
    Watcher(tmp_path).poll()
    (inbox / "waiting.jpg").write_bytes(board_file(2))
    watcher = Watcher(tmp_path)
    watcher.poll(most=0)
    for name in ("done.jpg", "waiting.jpg"):
        (inbox / name).rename(tmp_path / name)
    assert (watcher.poll(), watcher.captures[0].data) == (["waiting.jpg"], None)
    (tmp_path / "waiting.jpg").rename(inbox / "waiting.jpg")
    assert (watcher.poll(), watcher.captures[0].data) == (["waiting.jpg"], board_file(2))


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


def test_yesterdays_passes_are_recorded_and_never_signalled(tmp_path, inbox):
    with running_station(tmp_path) as running:
        running.http.put("/api/products/default/golden", content=board_file()).raise_for_status()
    for number in range(12):
        (inbox / f"old-{number}.jpg").write_bytes(board_file())
    source = {"kind": "folder", "path": inbox, "settle_seconds": 0}
    with (
        running_station(tmp_path, source=source, modbus=MODBUS) as running,
        Plc(running.modbus_port) as plc,
    ):
        (inbox / "now.jpg").write_bytes(defective())
        accepts = []
        wait_for(lambda: accepts.append(plc.read()["accept"]) or len(running.boards()) == 13)
        assert not any(accepts)
        assert [plc.read()[name] for name in ("result_id", "accept", "verdict")] == [1, 0, 2]
        assert [board["verdict"] for board in running.boards()].count("pass") == 12


def test_only_a_file_that_is_seen_to_arrive_may_answer(tmp_path, inbox):
    watcher, data = Watcher(tmp_path), board_file()

    def arrives(*names, age=0):
        for name in names:
            (inbox / name).write_bytes(data)
            os.utime(inbox / name, (time.time() - age,) * 2)
        signalled = watcher.signalled()
        assert len(watcher.captures) == len(names)
        return signalled

    assert arrives("before the start.jpg") == []
    assert arrives("live.jpg") == ["live.jpg"]
    assert arrives("moved in.jpg", age=86_400) == []
    assert arrives(*(f"batch {number}.jpg" for number in range(9))) == []
    inbox.rename(tmp_path / "away")
    watcher.poll()
    (tmp_path / "away").rename(inbox)
    assert arrives("during the outage.jpg") == []
    assert arrives("live again.jpg") == ["live again.jpg"]


def test_a_camera_whose_clock_is_slow_is_believed_from_its_second_picture(monkeypatch):
    freshness, fresh = incomplete_files.Freshness(), []
    for seconds in (0, 20, 40):
        clock = SimpleNamespace(monotonic=lambda s=seconds: s, time=lambda s=seconds: 9000 + s)
        monkeypatch.setattr(incomplete_files, "time", clock)
        fresh.append(freshness.is_fresh(Sighting("a.jpg", "", 5400 + seconds, seconds - 0.1)))
    assert fresh == [False, True, True]
    assert not freshness.is_fresh(Sighting("a.jpg", "", 100, 39.9))


def test_a_shares_own_folders_hold_no_boards(tmp_path, inbox):
    own = ["@eaDir/a.jpg", "#recycle", "day/#snapshot", "$RECYCLE.BIN", "@GMT-2026.01.02-03.04.05"]
    for folder in [*own, "~snapshot/hourly", "@Recycle", "#3 shift"]:
        (inbox / folder).mkdir(parents=True)
        (inbox / folder / "b.jpg").write_bytes(board_file())
    assert Watcher(tmp_path).poll() == ["#3 shift/b.jpg"]
    assert list_folder(inbox).pictures == [inbox / "#3 shift/b.jpg"]


def test_the_raw_twin_of_a_picture_is_no_further_board(tmp_path, inbox, monkeypatch):
    watcher = Watcher(tmp_path, delete_inspected=True, give_up_seconds=0)
    watcher.poll()
    for name in ("a.CR2", "alone.nef"):
        (inbox / name).write_bytes(b"sensor data")
    assert watcher.poll() == []
    for seed, name in enumerate(["a.JPG", "b.jpg"]):
        (inbox / name).write_bytes(board_file(seed))
    contents = list_folder(inbox)
    assert [path.name for path in contents.pictures] == ["a.JPG", "alone.nef", "b.jpg"]
    assert describe_others(inbox, contents.others).endswith("pictures, and so left out: a.CR2")
    assert sorted(watcher.signalled()) == ["a.JPG", "b.jpg"]
    (inbox / "b.dng").write_bytes(b"written after its twin was deleted")
    monkeypatch.setattr("agent.capture.folder.listing.ODD_NAME_SECONDS", 0)
    (late,) = [capture for _ in range(5) if watcher.poll() for capture in watcher.captures]
    assert late.name == "alone.nef" and "camera raw" in late.error
    assert sorted(path.name for path in inbox.iterdir()) == ["a.CR2", "alone.nef", "b.dng"]
    restarted = Watcher(tmp_path, give_up_seconds=0)
    assert not any(restarted.poll() for _ in range(5))


def test_a_new_board_costs_the_same_behind_any_number_of_old_files(tmp_path, inbox, monkeypatch):
    for number in range(3000):
        (inbox / f"{number}.jpg").touch()
    watcher, looked_at, lstat = Watcher(tmp_path, give_up_seconds=0), [], os.lstat
    watcher.poll(most=2)
    monkeypatch.setattr("agent.capture.folder.listing._SWEEP_SECONDS", 0)
    monkeypatch.setattr(os, "lstat", lambda path: looked_at.append(path) or lstat(path))
    (inbox / "new.jpg").write_bytes(board_file())
    assert watcher.poll(most=1) == ["new.jpg"]
    assert len(looked_at) < 10


def test_a_copy_of_a_deleted_file_is_a_new_board(tmp_path, inbox):
    watcher = Watcher(tmp_path, delete_inspected=True)
    (tmp_path / "a.jpg").write_bytes(board_file())
    for _ in range(2):
        shutil.copy2(tmp_path / "a.jpg", inbox)
        assert watcher.poll() == ["a.jpg"]


def test_every_file_is_inspected_or_logged_whatever_its_name(tmp_path, inbox, monkeypatch, caplog):
    watcher = Watcher(tmp_path, give_up_seconds=0)
    watcher.poll()
    for seed, name in enumerate(["a.jfif", "b.0001", "c.tmp"]):
        (inbox / name).write_bytes(board_file(seed))
    for name in ("d.heif", "e.log", "f.log"):
        (inbox / name).write_text("words")
    assert sorted(watcher.signalled()) == ["a.jfif", "d.heif"]
    (inbox / "c.tmp").rename(inbox / "c.jpg")
    assert watcher.signalled() == ["c.jpg"]
    monkeypatch.setattr("agent.capture.folder.listing.ODD_NAME_SECONDS", 0)
    late = [capture for _ in range(5) if watcher.poll() for capture in watcher.captures]
    assert [(one.name, one.trigger.ticket) for one in late] == [("b.0001", NO_TICKET)]
    assert caplog.text.count(".log' is no picture") == 1
    monkeypatch.undo()
    restarted = Watcher(tmp_path)
    assert restarted.poll() == []
    monkeypatch.setattr("agent.capture.folder.listing.ODD_NAME_SECONDS", 0)
    assert not any(restarted.poll() for _ in range(5))
