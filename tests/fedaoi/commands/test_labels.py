import shutil
from contextlib import closing
from unittest.mock import Mock

import pytest

from agent.config import AgentConfig
from agent.labelling import import_export
from agent.learning.model_slots import ModelEntry, ModelSlots
from agent.store import Store
from agent.store.label_rows import Label
from boards.boxes import Boxes
from boards.dataset import read_dataset
from boards.samples import STARTER_CLASSES
from models.folder import STARTER, ModelFolder
from models.training.reserved import without_reserved
from service.config import load_config
from tests.support.data_commands import Command
from tests.support.label_sets import BOARDS, CLASSES, deeppcb, put, read, voc
from tests.support.station import board_file, record, running_station, stored


@pytest.fixture
def fedaoi(capsys):
    return Command(capsys)


@pytest.fixture
def config(tmp_path):
    text = 'name = "line-1"\nstate_dir = "state"\n[storage]\nmin_free_mb = 10\n'
    return put(tmp_path / "agent.toml", text)


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "state")) as opened:
        yield opened


def test_importing_twice_adds_nothing_even_in_another_format(fedaoi, config, store, tmp_path):
    voc(tmp_path / "set")
    first = fedaoi.json("labels", "import", tmp_path / "set", "--config", config, "--scale", 1.5)
    assert first == {"added": 3, "already_there": 0, "problems": []}
    revision = store.labels.revision()
    fedaoi.run("data", "convert", tmp_path / "set", "--to", "yolo", "--out", tmp_path / "yolo")
    for source in ("set", "yolo"):
        again = fedaoi.json("labels", "import", tmp_path / source, "--config", config)
        assert (again["added"], again["already_there"]) == (0, 3)
    assert store.labels.revision() == revision
    samples = [board.sample for board in store.labels.labelled()]
    assert {(one.annotated_classes, one.scale) for one in samples} == {(frozenset(CLASSES), 1.5)}


@pytest.mark.parametrize("kind", ["yolo", "coco", "voc", "cvat"])
def test_what_went_in_comes_out(fedaoi, config, tmp_path, kind):
    deeppcb(tmp_path / "set")
    fedaoi.run("labels", "import", tmp_path / "set", "--config", config, "--with-golden")
    fedaoi.run("labels", "export", "--config", config, "--to", kind, "--out", tmp_path / "out")
    boards, problems = read(tmp_path / "out")
    assert (boards.keys(), problems) == (BOARDS.keys(), "")
    for name, boxes in BOARDS.items():
        assert boards[name] == [(label, pytest.approx(box, abs=0.1)) for label, box in boxes]
    for sample in read_dataset(tmp_path / "out", with_golden=True).samples:
        template = tmp_path / "set/group1/1" / sample.image.name.replace("_test", "_temp")
        assert sample.golden.read_bytes() == template.read_bytes()


def test_corrections_that_an_import_cannot_make_are_named(fedaoi, config, tmp_path):
    command = ("labels", "import", tmp_path / "set", "--config", config)
    voc(tmp_path / "set")
    fedaoi.run(*command)
    voc(tmp_path / "set", BOARDS | {"clean": BOARDS["a"]})
    [problem] = fedaoi.json(*command)["problems"]
    assert problem.startswith("clean.jpg: the station has other boxes")


def test_export_names_the_classes_that_nobody_looked_for(fedaoi, config, tmp_path):
    for name, boards in (("first", BOARDS), ("later", {"b": [("spur", (1, 2, 30, 40))]})):
        voc(tmp_path / name, boards)
        fedaoi.run("labels", "import", tmp_path / name, "--config", config)
    said = fedaoi.run(
        "labels", "export", "--config", config, "--to", "voc", "--out", tmp_path / "o"
    )
    assert "3 boards were labelled without looking for spur" in said.err


def test_an_unknown_class_stops_the_import_until_the_user_decides(fedaoi, config, store, tmp_path):
    voc(tmp_path / "set", BOARDS | {"b": [("Dent", (1, 2, 30, 40))]})
    command = ("labels", "import", tmp_path / "set", "--config", config)
    assert "no class dent" in fedaoi.run(*command, code=2).err
    assert store.labels.count() == 0
    assert fedaoi.json(*command, "--keep-unknown")["added"] == 4


def test_classes_come_from_the_model_that_is_live_now(config):
    settings = load_config(config, AgentConfig)
    slots = ModelSlots(settings.state_dir / "learning", STARTER, Mock())
    assert import_export.live_model(settings).path == slots.live.path
    newer = shutil.copytree(STARTER, slots.new_folder())
    assert slots.offer(
        ModelEntry(id="new", folder=newer.name, source="a test"), slots.live.manifest.id
    )
    assert import_export.live_model(settings).path == newer


def test_an_import_leaves_the_line_its_disk(fedaoi, config, store, tmp_path):
    voc(tmp_path / "set")
    put(config, config.read_text().replace("= 10", "= 1_000_000_000"))
    output = fedaoi.run("labels", "import", tmp_path / "set", "--config", config, code=2)
    assert "stopped after 0 boards" in output.err
    assert store.labels.count() == 0


def test_export_has_the_latest_label_and_names_what_it_leaves_out(fedaoi, config, store, tmp_path):
    export = ("labels", "export", "--config", config, "--to", "voc", "--out", tmp_path / "out")
    assert "no labelled boards" in fedaoi.run(*export, code=2).err
    kept, lost = stored(store), stored(store)
    first = store.labels.save(kept, Label("night shift", 1, Boxes.of()), 0)
    boxes = Boxes.of([[1, 2, 30, 40]], ["spur"])
    store.labels.save(kept, Label("day shift", 2, boxes), first.revision)
    store.labels.save(lost, Label("day shift", 3, boxes), 0)
    store.images.path(lost.image).unlink()
    calls = Boxes.of([[1, 2, 30, 40]], ["spur"], [0.6])
    store.labels.save(waiting := stored(store), Label("day shift", 4, boxes, unseen_calls=calls), 0)
    warnings = fedaoi.run(*export).err
    assert f"board {lost.id} is left out" in warnings
    assert f"calls that wait on the Label page: {waiting.id}" in warnings
    assert read(tmp_path / "out") == ({f"board_{kept.id}": [("spur", (1, 2, 30, 40))]}, "")


def test_faults_with_no_class_survive_a_round_trip_and_never_train(fedaoi, config, store, tmp_path):
    for seed, labels in enumerate([["spur"], ["spur", "unknown"], ["large_fault"]]):
        image = store.images.add(f"{seed}", board_file(seed))
        board = store.boards.add(record("fail", image=image, image_hash=f"{seed}"))
        boxes = Boxes.of([[10 + 50 * n, 10, 40 + 50 * n, 40] for n in range(len(labels))], labels)
        store.labels.save(board, Label("ana", 0, boxes), 0)
    fedaoi.run("labels", "export", "--config", config, "--to", "yolo", "--out", tmp_path / "out")
    other = put(tmp_path / "other" / "agent.toml", config.read_text())
    assert fedaoi.json("labels", "import", tmp_path / "out", "--config", other)["added"] == 3
    with running_station(tmp_path / "other") as running:
        assert [
            one.sample.boxes.labels for one in running.station.learning_port.labelled_boards()
        ] == [("spur",)]

    options = ("--out", tmp_path / "model", "--steps", 1, "--no-int8", "--threads", 1)
    options += ("--split", "all")
    assert (
        "1 of 3 boards are left out, because unknown"
        in fedaoi.run("train", tmp_path / "out", *options).err
    )
    manifest = ModelFolder.open(tmp_path / "model").manifest
    assert set(manifest.classes) == set(STARTER_CLASSES)
    assert manifest.metrics["training"]["boards"] == 1

    # A model that already has a class of that name keeps it.
    kept = without_reserved(read_dataset(tmp_path / "out"), ["spur", "unknown"])
    assert (len(kept.samples), "unknown" in kept.classes) == (2, True)
