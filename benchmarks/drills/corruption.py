"""Files that rot on disk: models on both services, then both databases."""

import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from benchmarks.drills.drill import Drill, records_of, say
from benchmarks.support.commands import fedaoi
from rig.daemon import Daemon
from rig.plant import Plant

_PAGE = 4096


def _spoil(path: Path) -> None:
    """Its middle half, so that the file's size and header still look right."""
    pages = path.stat().st_size // _PAGE
    with path.open("r+b") as file:
        file.seek(max(pages // 4, 1) * _PAGE)
        file.write(b"\xa5" * _PAGE * max(pages // 2, 1))


def _spoil_station_models(plant: Plant) -> None:
    for path in (plant.state / "station/learning/models").glob("*/model.onnx"):
        _spoil(path)


def run_model(drill: Drill) -> None:
    with drill.staged() as (plant, line):
        _spoil_station_models(plant)
        _spoil(plant.state / "aggregator/releases/1/model.onnx")
        plant.complete_round()
        say("a release replaced the model that was damaged under the running station")
        released = plant.agent.get("/api/status")["model"]
        drill.stop(plant.agent)
        _spoil_station_models(plant)
        for folder in ("station/learning/blobs", "aggregator/blobs"):
            for path in (plant.state / folder).iterdir():
                _spoil(path)
        plant.agent.start()
        drill.expect("the station raised its alarm", lambda: "older_model" in plant.alarms())
        say(plant.alarms()["older_model"].replace(f"{plant.state}/", ""))
        if plant.agent.get("/api/status")["model"] == released:
            drill.fail("the station started on its damaged model")
        line.wait_for_verdicts(5)


def run_database(drill: Drill) -> None:
    with drill.staged() as (plant, line):
        ledger, backup = line.ledger, drill.folder / "station.zip"
        station = plant.state / "station/station.db"
        fedaoi("backup", backup, "--config", plant.agent.config)
        goal = len(ledger.labels) + 4
        drill.expect("labels newer than the backup", lambda: len(ledger.labels) >= goal)
        with line.paused():
            drill.expect("the line ran empty", lambda: not ledger.verdict_faults(records_of(plant)))
            drill.stop(plant.agent)
            inspected = set(ledger.sent)
            for path in plant.inbox.iterdir():  # as the manual says to do before a restore
                path.unlink()
        _spoil_and_restore(drill, plant.agent, station, backup)
        ledger.written_off = inspected - {record["source"] for record in records_of(plant)}
        say(f"{len(ledger.written_off)} unlabelled records newer than the backup are gone")

        fleet = plant.state / "aggregator/aggregator.db"
        backup = drill.folder / "aggregator.zip"
        fedaoi("backup", backup, "--config", plant.aggregator.config)
        drill.stop(plant.aggregator)
        _spoil_and_restore(drill, plant.aggregator, fleet, backup)


def _spoil_and_restore(drill: Drill, daemon: Daemon, database: Path, backup: Path) -> None:
    # Pages that the write-ahead log still holds would be read from there, undamaged.
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    _spoil(database)
    damaged, logged = database.read_bytes(), daemon.log.stat().st_size
    daemon.start()
    try:
        status = daemon.process.wait(60)
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"the {daemon.name} started on a damaged database") from None
    lines = daemon.log.read_bytes()[logged:].decode().splitlines()
    say("".join(lines[-1:]).replace(f"{database.parent}/", ""))
    if status != 2 or len(lines) != 1 or database.name not in lines[0]:
        drill.fail(f"the {daemon.name} ended with status {status} and {len(lines)} lines of text")
    if database.read_bytes() != damaged:
        drill.fail(f"the {daemon.name} wrote into its damaged database")
    fedaoi("restore", backup, "--config", daemon.config)
    daemon.start()
