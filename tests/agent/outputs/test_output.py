"""A new output is its own classes and one field of the config."""

import json
from pathlib import Path

from agent.config import AgentConfig
from agent.outputs.output import Output, OutputConfig
from agent.run import running_agent
from rig.mosquitto import wait_for
from service.config import ConfigPath, load_config
from tests.support.station import connected, defective


class JsonLinesConfig(OutputConfig):
    path: ConfigPath

    def open(self, context):
        return JsonLinesOutput(self.path, context.station_name)


class JsonLinesOutput(Output):
    def __init__(self, path: Path, station_name: str):
        self._path, self._station_name = path, station_name

    def start(self):
        self._file = self._path.open("w")

    def stop(self):
        self._file.close()

    def publish(self, board):
        if board.serial == "poison":
            raise KeyError
        print(json.dumps([self._station_name, board.id, board.verdict]), file=self._file)

    def alarms(self):
        return {"json lines": None if self._path.exists() else "The file is gone."}


class ExtendedConfig(AgentConfig):
    json_lines: JsonLinesConfig | None = None  # the one line that registers it


def extended_agent(folder):
    (folder / "station.toml").write_text(
        """name = "line-1"
        state_dir = "state"
        web.port = 0
        inspection = {threads = 1, runtime = "onnxruntime"}
        storage.min_free_mb = 0
        learning.enabled = false
        json_lines.path = "verdicts.jsonl"
        """
    )
    return running_agent(load_config(folder / "station.toml", ExtendedConfig))


def test_a_new_output_is_configured_started_told_and_stopped(tmp_path):
    with extended_agent(tmp_path) as agent, connected(agent) as running:
        running.inspect(defective())
        running.inspect(b"")
    lines = (tmp_path / "verdicts.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [["line-1", 1, "fail"], ["line-1", 2, "error"]]


def test_its_alarms_and_its_bugs_are_shown_and_cost_no_verdict(tmp_path):
    with extended_agent(tmp_path) as agent, connected(agent) as running:
        (tmp_path / "verdicts.jsonl").unlink()
        assert running.inspect(defective(), serial="poison")["verdict"] == "fail"
        wait_for(lambda: set(running.alarms()) == {"json lines", "software"})
        assert "JsonLinesOutput" in running.alarms()["software"]
        assert len(running.boards()) == 1
