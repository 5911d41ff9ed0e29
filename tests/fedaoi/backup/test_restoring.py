"""What a restore brings back, and what it must not undo."""

import json
import shutil
import zipfile
from contextlib import closing

import pytest

from agent.learning.config import PrivacyConfig
from agent.learning.privacy_budget import PrivacyBudget
from agent.run import running_agent
from agent.store import Store
from fedaoi.backup import making
from fedaoi.backup.restoring import restore
from models.folder import ModelFolder
from rig.mosquitto import wait_for
from service.accounts import Accounts, Role
from tests.support.backups import config_in
from tests.support.federation import (
    needs_mosquitto,
    nudged_starter,
    running_federation,
    skip_exports,
)
from tests.support.plc import MODBUS
from tests.support.station import defective, running_station, station_config, stored


def test_a_running_station_comes_back_with_its_labels_images_accounts_and_model(tmp_path, command):
    config, whole, small = config_in(tmp_path), tmp_path / "whole.zip", tmp_path / "small.zip"
    with closing(Accounts(tmp_path / "state")) as accounts:
        accounts.add_machine("mes", Role.OPERATOR)
    with running_station(tmp_path) as line:
        boards = [line.inspect(defective(seed)) for seed in range(2)]
        line.label(boards[0]).raise_for_status()
        line.http.put("/api/model/pin", json={"pinned": True}).raise_for_status()
        command.run("backup", whole, "--config", config)
        command.run("backup", small, "--config", config, "--labelled-only")
        line.inspect(defective(2))
        assert "is running" in command.run("restore", whole, "--config", config, code=2).err
    assert whole.stat().st_mode & 0o777 == 0o600

    assert "state.replaced-1" in command.run("restore", whole, "--config", config).out
    with closing(Store(tmp_path / "state.replaced-1")) as replaced:
        assert replaced.boards.latest().id == 3
    assert (tmp_path / "state" / "accounts.db").stat().st_mode & 0o777 == 0o600
    assert "mes" in command.run("users", "list", "--config", config).out
    with running_station(tmp_path) as line:
        assert [board["serial"] for board in line.boards()] == [b["serial"] for b in boards]
        assert line.get("/api/model")["pinned"] and line.alarms() == {}
        store = line.station.store
        assert store.images.path(store.boards.get(2).image).read_bytes() == defective(1)

    command.run("restore", small, "--config", config_in(tmp_path / "new machine"))
    with closing(Store(tmp_path / "new machine" / "state")) as store:
        (labelled,) = store.labels.labelled()
        assert labelled.sample.image.read_bytes() == defective(0)
        assert store.boards.get(2).image is None


def test_labels_newer_than_the_backup_outlive_a_lost_database(tmp_path, command):
    config, backup = config_in(tmp_path), tmp_path / "backup.zip"
    with running_station(tmp_path) as line:
        earlier = line.inspect(defective(0))
        command.run("backup", backup, "--config", config, "--labelled-only")
        for board in (earlier, line.inspect(defective(1))):
            line.label(board).raise_for_status()
    (tmp_path / "state" / "station.db").write_bytes(b"rot" * 5000)
    command.run("restore", backup, "--config", config)
    with running_station(tmp_path) as line:
        images = {item.sample.image.read_bytes() for item in line.station.store.labels.labelled()}
    assert images == {defective(0), defective(1)}


def test_a_restore_never_brings_back_the_plcs_earlier_product_and_lot(tmp_path, command):
    config, backup = config_in(tmp_path), tmp_path / "backup.zip"
    for product, lot in (("1", "March"), ("2", "May")):
        with running_station(tmp_path, modbus=MODBUS) as line:
            line.station.handshake.write(product=product, lot=lot)
            line.station.line.set_lot(lot, "ana")
        if not backup.exists():
            command.run("backup", backup, "--config", config)
    for folder, expected in ((tmp_path, ("2", "May")), (tmp_path / "new machine", ("", ""))):
        result = command.run("restore", backup, "--config", config_in(folder))
        assert "product and lot on Line are the backup's" in result.out + result.err
        with running_station(folder, modbus=MODBUS) as line:
            inputs = line.station.handshake.inputs
            assert (inputs.product, inputs.lot) == expected


def rewritten(change):
    def spoil(path):
        with zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        manifest = json.loads(files["backup.json"])
        change(files, manifest)
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in (files | {"backup.json": json.dumps(manifest)}).items():
                archive.writestr(name, data)

    return spoil


def newer_schema(files, _):
    database = bytearray(files["state/station.db"])
    database[60:64] = (999).to_bytes(4)  # user_version, in SQLite's header
    files["state/station.db"] = bytes(database)


def escaping(files, _):
    files["state/../../escaped"] = files.pop("state/station.db")


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[2000] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-200]), "damaged, or not a backup"),
        (flip_a_bit, "Bad CRC"),
        (lambda path: zipfile.ZipFile(path, "w").close(), "not a backup that fedaoi made"),
        (lambda path: path.unlink(), "No such file"),
        (rewritten(lambda files, _: files.pop("state/station.db")), "of its"),
        (rewritten(lambda _, manifest: manifest.update(format_version=2)), "a newer fedaoi"),
        (rewritten(lambda _, manifest: manifest.update(name="line-2")), "a backup of line-2"),
        (rewritten(newer_schema), "a newer fedaoi"),
        (rewritten(escaping), "outside the state folder"),
    ],
)
def test_a_bad_backup_is_refused_and_costs_nothing(tmp_path, command, spoil, message):
    config, backup = config_in(tmp_path), tmp_path / "backup.zip"
    with closing(Store(tmp_path / "state")) as store:
        stored(store)
        command.run("backup", backup, "--config", config)
        stored(store)
    spoil(backup)
    error = command.run("restore", backup, "--config", config, code=2).err
    assert message in error and error.count("\n") == 1
    assert {path.name for path in tmp_path.iterdir()} <= {"agent.toml", "backup.zip", "state"}
    with closing(Store(tmp_path / "state")) as store:
        assert store.boards.latest().id == 2


def test_a_restore_lets_no_removed_account_or_old_password_back_in(tmp_path):
    config, backup = station_config(tmp_path), tmp_path / "backup.zip"
    Store(config.state_dir).close()
    with closing(Accounts(config.state_dir)) as accounts:
        kept, removed = (accounts.add_machine(name, Role.ADMIN) for name in ("mes", "gone"))
        accounts.add_person("day", Role.OPERATOR, "the old password")
        session = accounts.sign_in("day", "the old password")
        making.back_up(config, backup)
        accounts.remove("gone")
        accounts.set_password("day", "the new password")
    for _ in range(2):
        assert restore(config, backup).to_check == []
        with closing(Accounts(config.state_dir)) as accounts:
            assert accounts.by_token(kept) and accounts.sign_in("day", "the new password")
            assert not (accounts.by_token(removed) or accounts.by_session(session))


def test_a_restored_station_stays_rolled_back(tmp_path):
    config, backup = station_config(tmp_path), tmp_path / "backup.zip"
    other = nudged_starter(tmp_path / "other", 2)
    with running_agent(config) as agent:
        sound = agent.learning.live_model().manifest.id
        agent.learning.restore(other, "admin")
        making.back_up(config, backup)
        agent.learning.roll_back("admin")
    restore(config, backup)
    with running_station(tmp_path) as line:
        assert line.get("/api/model")["live"]["id"] == sound != other.manifest.id


@pytest.mark.parametrize("present", ["kept", "lost", "fresh", "damaged"])
def test_a_restore_refunds_no_privacy_budget(tmp_path, present):
    privacy = PrivacyConfig(epsilon=8, rounds=2)
    config, backup = station_config(tmp_path), tmp_path / "backup.zip"
    learning = config.learning.model_copy(update={"privacy": privacy})
    config, folder = config.model_copy(update={"learning": learning}), config.state_dir / "learning"
    Store(config.state_dir).close()
    folder.mkdir()
    budget = PrivacyBudget(privacy, folder)
    budget.spend()
    making.back_up(config, backup)
    budget.spend()
    if present == "damaged":
        (folder / "privacy-budget.json").write_text("rot")
    elif present != "kept":
        shutil.rmtree(config.state_dir)
    if present == "fresh":
        Store(config.state_dir).close()
    to_check = restore(config, backup).to_check
    reason = PrivacyBudget(privacy, folder).reason_to_stop()
    assert ("used up" if present == "kept" else "not known") in reason
    assert len(to_check) == (present != "kept")


def test_a_restore_for_a_lost_model_keeps_the_sums_that_were_confirmed(tmp_path):
    config, backup = station_config(tmp_path), tmp_path / "backup.zip"
    Store(config.state_dir).close()
    (member := config.state_dir / "learning/member.json").parent.mkdir()
    member.write_text(json.dumps({"reached": [1, 0], "confirmed_sums": {"a": "1"}}))
    making.back_up(config, backup)
    member.write_text(json.dumps({"reached": [2, 0], "confirmed_sums": {"a": "1", "b": "2"}}))
    restore(config, backup)
    assert json.loads(member.read_text())["confirmed_sums"] == {"a": "1", "b": "2"}


@pytest.fixture
def federation(tmp_path, monkeypatch):
    skip_exports(monkeypatch, tmp_path / "exported")
    monkeypatch.setattr("aggregator.fleet.ROLL_CALL_SECONDS", 0.5)
    with running_federation(tmp_path) as running:
        yield running


def wait_for_release(site, sequence):
    wait_for(lambda: site.releases and site.releases[-1].sequence == sequence)


@needs_mosquitto
def test_a_restored_aggregator_passes_the_numbers_of_a_site_that_returns_late(federation, tmp_path):
    rounds, backup = {"min_sites": 1}, tmp_path / "backup.zip"
    ahead = federation.start_site("ahead", held=True)
    config = federation.start_aggregator(rounds).config
    federation.open_round()
    making.back_up(config, backup)
    ahead.may_train.set()
    federation.wait_ended()
    assert federation.run_round()["release"] == 3
    wait_for_release(ahead, 3)
    for name in ("ahead", "aggregator"):
        federation.stop(name)

    restore(config, backup)
    other = federation.start_site("other")
    aggregator = federation.start_aggregator(rounds, keep_releases=4)
    assert federation.latest_round()["outcome"] == "abandoned"
    assert federation.run_round()["release"] == 2
    wait_for_release(other, 2)
    ahead = federation.start_site("ahead")
    for site in (ahead, other):
        wait_for_release(site, 4)
    assert ahead.releases[-1].model == other.releases[-2].model
    record = federation.run_round()
    assert (record["number"], record["release"], len(record["updates"])) == (3, 5, 2)
    assert aggregator.alarms() == {}
    ModelFolder.open(config.state_dir / "releases" / "1")  # the gap costs no kept release


@needs_mosquitto
def test_an_aggregator_that_lost_everything_catches_up_but_not_with_a_wild_claim(federation):
    rounds = {"min_sites": 1}
    site = federation.start_site("north")
    federation.start_aggregator(rounds)
    federation.run_round()
    wait_for_release(site, 2)
    federation.stop("aggregator")
    shutil.rmtree(federation.deployment.state_dir)
    aggregator = federation.start_aggregator(rounds)
    assert "fedaoi fleet catch-up" in wait_for(lambda: aggregator.alarms().get("behind"))
    aggregator.catch_up()
    wait_for(lambda: "behind" not in aggregator.alarms())
    assert site.releases[-1].sequence == 2  # the older model is not forced on the line

    wild = federation.start_site("wild", samples=0)
    wait_for_release(wild, 1)
    aggregator.catch_up()
    federation.stop("wild")
    memory = federation.deployment.folder / "wild" / "member.json"
    memory.write_text(memory.read_text().replace('"sequence":1', f'"sequence":{2**53 - 1}'))
    federation.start_site("wild", samples=0)
    wait_for(lambda: "behind" in aggregator.alarms())
    aggregator.catch_up()
    wait_for(lambda: "wild" in aggregator._coordinator.registry.state.catch_up.heard)
    aggregator.open_round()
    wait_for_release(site, 3)
    assert site.requests[-1].round == 2


@needs_mosquitto
@pytest.mark.parametrize("told_by", ["the replaced state", "a site"])
def test_a_restored_aggregator_stays_rolled_back(federation, tmp_path, told_by):
    rounds, backup = {"min_sites": 1}, tmp_path / "backup.zip"
    site = federation.start_site("north")
    aggregator = federation.start_aggregator(rounds)
    wait_for_release(site, 1)
    federation.run_round()
    wait_for_release(site, 2)
    sound, bad = (release.model.id for release in site.releases[-2:])
    making.back_up(aggregator.config, backup)
    aggregator.roll_back(None, "admin")
    wait_for_release(site, 3)
    federation.stop("aggregator")
    if told_by == "a site":
        shutil.rmtree(federation.deployment.state_dir)
    else:
        federation.stop("north")
    restore(aggregator.config, backup)

    federation.start_aggregator(rounds)
    new = federation.start_site("new")
    wait_for(lambda: new.releases and new.releases[-1].sequence > 2)
    assert (new.releases[-1].model.id, new.releases[-1].withdrawn) == (sound, (bad,))
