"""Real stations' learning, the real export and a real Mosquitto, with nothing scripted."""

from contextlib import ExitStack

from agent.learning.config import LearningConfig
from agent.learning.service import Learning
from aggregator.web.app import serving
from boards.samples import STARTER_CLASSES
from models.folder import STARTER, ModelFolder
from models.inspector import Inspector
from rig.deployment import to_toml
from rig.mosquitto import wait_for
from rig.sites import LabelsOnlyStation
from tests.support.data_commands import Command
from tests.support.federation import needs_mosquitto, running_federation, synthetic_samples
from tests.support.ultralytics_files import lively, save

pytestmark = needs_mosquitto

LENIENT = {"min_defects": 4, "tolerance": 1, "class_tolerance": 1}


def start_learning(stack, federation, name, samples):
    settings = {"heartbeat_seconds": 1, "niceness": 0, "int8": False, "hold_out": LENIENT}
    config = LearningConfig.model_validate(federation.deployment.enrol(name) | settings)
    station = LabelsOnlyStation(samples)
    learning = Learning(config, name, federation.deployment.folder / name, station)
    learning.start()
    stack.callback(learning.stop)
    return station, learning


def test_new_labels_lead_to_a_new_model_on_every_line(tmp_path):
    boards = {"north": 14, "south": 10, "unlabelled": 0}
    with running_federation(tmp_path) as federation, ExitStack() as stack:
        sites = {
            name: start_learning(stack, federation, name, synthetic_samples(tmp_path, count, seed))
            for seed, (name, count) in enumerate(boards.items())
        }
        aggregator = federation.start_aggregator({"new_labels": 24, "steps": 3}, gate=LENIENT)

        record = federation.wait_ended()
        assert (record["outcome"], record["trigger"]) == ("released", "24 new labels"), record
        wait_for(lambda: all(station.models for station, _ in sites.values()))
        wait_for(
            lambda: {s["model"] for s in aggregator.status()["sites"]} == {record["candidate"]}
        )

        starter = ModelFolder.open(STARTER)
        trained = {name: sites[name][1].status()["training_boards"] for name in ("north", "south")}
        assert {name: part["samples"] for name, part in record["updates"].items()} == trained
        for part in record["updates"].values():
            assert part["bytes"] * 3.5 < (STARTER / "weights.safetensors").stat().st_size
        assert sum(record["pooled"]["defects"].values()) > 0
        for station, learning in sites.values():
            (model,) = station.models
            assert model.manifest.parent == starter.manifest.id != model.manifest.id
            assert model.manifest.hashes["model.onnx"] != starter.manifest.hashes["model.onnx"]
            assert Inspector(model, 1).inspect_file(tmp_path / "SN-0-0.jpg").verdict != "error"
            assert learning.status()["previous"]["id"] == starter.manifest.id
            assert station.alarms == {}
        assert sites["north"][1].status()["rounds"] == [
            {
                "round": 1,
                "outcome": "released",
                "update": "accepted",
                "reason": "",
                "dropped": False,
            }
        ]
        assert aggregator.status()["new_labels"] == 0


def test_a_yolo11_file_goes_from_export_through_an_offer_to_a_federated_round(tmp_path, capsys):
    fedaoi, config = Command(capsys), tmp_path / "aggregator.toml"
    file = save(lively("yolo11n.yaml", STARTER_CLASSES, imgsz=160), tmp_path / "best.pt")
    fedaoi.run("export", file, "--out", tmp_path / "model")
    offered = ModelFolder.open(tmp_path / "model").manifest
    with running_federation(tmp_path) as federation, ExitStack() as stack:
        stations = [
            start_learning(stack, federation, name, synthetic_samples(tmp_path, 12, seed))[0]
            for seed, name in enumerate(("north", "south"))
        ]
        stack.enter_context(serving(federation.start_aggregator({"steps": 2}, gate=LENIENT)))
        config.write_text(to_toml(federation.deployment.aggregator_settings()))

        fedaoi.run("fleet", "offer", tmp_path / "model", "--config", config)
        assert federation.wait_ended()["candidate"] == offered.id
        wait_for(lambda: all(station.models for station in stations))
        assert "Architecture: yolo11n" in fedaoi.run("status", "--config", config).out

        record = federation.run_round()
        assert record["outcome"] == "released", record
        wait_for(lambda: all(len(station.models) == 2 for station in stations))
        for station in stations:
            manifest = station.models[-1].manifest
            assert (manifest.id, manifest.parent) == (record["candidate"], offered.id)
            assert (manifest.architecture, manifest.framing) == ("yolo11n", offered.framing)

        fedaoi.run("fleet", "roll-back", 1, "--config", config)
        first = ModelFolder.open(STARTER).manifest.id
        wait_for(lambda: all(station.models[-1].manifest.id == first for station in stations))
