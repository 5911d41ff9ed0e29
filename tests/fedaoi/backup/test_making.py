"""Making a backup: it is consistent, or it leaves nothing."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

from agent.store import Store
from fedaoi.backup import making
from fedaoi.backup.archive import BackupWriter
from fedaoi.backup.restoring import restore
from fedaoi.backup.scratch import scratch_folder
from rig.mosquitto import wait_for
from tests.support.backups import config_in
from tests.support.station import station_config, stored


def test_changes_during_a_backup_leave_it_consistent(tmp_path, monkeypatch):
    config, add, stage = station_config(tmp_path), BackupWriter.add, making._stage
    learning = config.state_dir / "learning"
    (learning / "models" / "old").mkdir(parents=True)
    (learning / "models" / "old" / "weights").touch()
    (learning / "lineup.json").write_text("old")

    def stage_then_switch_models(folder, staged):
        stage(folder, staged)
        if (learning / "models" / "old").exists():
            (learning / "models" / "old").rename(learning / "models" / "new")
            (learning / "lineup.json").write_text("new")

    with closing(Store(config.state_dir)) as store:
        cleaned_up = store.images.path(stored(store).image)

        def clean_up_then_add(archive, path, name):
            cleaned_up.unlink(missing_ok=True)
            return add(archive, path, name)

        monkeypatch.setattr(making, "_stage", stage_then_switch_models)
        monkeypatch.setattr(BackupWriter, "add", clean_up_then_add)
        making.back_up(config, tmp_path / "backup.zip")
    restore(config, tmp_path / "backup.zip")
    assert [path.name for path in (learning / "models").iterdir()] == ["new"]
    assert (learning / "lineup.json").read_text() == "new"
    with closing(Store(config.state_dir)) as store:
        assert store.boards.latest().image is None


def test_a_backup_that_cannot_be_made_leaves_no_file(tmp_path, command):
    def refusal(out):
        return command.run("backup", out, "--config", config_in(tmp_path), code=2).err

    assert "never run" in refusal(tmp_path / "a.zip")
    Store(tmp_path / "state").close()
    assert "exists already" in refusal(tmp_path / "agent.toml")
    assert "lies inside" in refusal(tmp_path / "state")
    with closing(sqlite3.connect(tmp_path / "state" / "station.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with (tmp_path / "state" / "station.db").open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)
    assert "station.db: " in refusal(tmp_path / "a.zip")
    assert {path.name for path in tmp_path.iterdir()} == {"agent.toml", "state"}


def test_an_emptied_database_is_not_backed_up(tmp_path, command):
    Store(tmp_path / "state").close()
    (tmp_path / "state" / "accounts.db").touch()
    error = command.run("backup", tmp_path / "a.zip", "--config", config_in(tmp_path), code=2).err
    assert "accounts.db: " in error and "has been emptied" in error


KILLED_BACKUP = """
import os, sys
from pathlib import Path
from fedaoi.backup import archive, making
from fedaoi.services import load_either
archive.BackupWriter.add = lambda *_: os.kill(os.getpid(), 9)
making.back_up(load_either(Path(sys.argv[1])), Path(sys.argv[2]))
"""


def test_a_killed_backup_leaves_nothing(tmp_path):
    Store(tmp_path / "state").close()
    (out := tmp_path / "backups").mkdir()
    arguments = [sys.executable, "-c", KILLED_BACKUP, config_in(tmp_path), out / "a.zip"]
    assert subprocess.run(arguments).returncode == -9
    wait_for(lambda: not any(out.iterdir()))


def test_a_backup_removes_what_a_power_cut_left_but_not_anothers_work(tmp_path):
    config, out = station_config(tmp_path), tmp_path / "backups"
    Store(config.state_dir).close()
    out.mkdir()
    with scratch_folder(out, f"backup-{config.name}") as busy:
        shutil.copytree(busy.parent, f"{busy.parent}-left")
        making.back_up(config, out / "a.zip")
        assert set(out.iterdir()) == {busy.parent, out / "a.zip"}
