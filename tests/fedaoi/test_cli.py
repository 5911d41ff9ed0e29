"""The `fedaoi` command itself: its version, its help and what it loads to start."""

import re
from importlib.metadata import version

import typer
from typer.testing import CliRunner

from fedaoi.cli import app
from tests.support.python import run_python

LOADED_BY_HELP = """
import sys
from fedaoi.cli import app
app(["--help"], standalone_mode=False)
print(sorted({"cv2", "fastapi", "numpy", "onnxruntime", "torch"} & set(sys.modules)))
"""


def test_version_needs_no_command():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"fedaoi {version('fedaoi')}\n")


def test_help_lists_every_command_under_who_uses_it():
    printed = CliRunner().invoke(app, ["--help"]).output
    sections = dict(re.findall(r"╭─ (For .*?) ─(.*?)╰", printed, re.DOTALL))
    listed = {title: re.findall(r"│ (\w+)", rows) for title, rows in sections.items()}
    assert sorted(name for names in listed.values() for name in names) == sorted(
        typer.main.get_command(app).commands
    )
    assert next(iter(listed.values())) == ["demo", "inspect", "teach"]
    assert "agent" in listed["For those who run a station"]


def test_help_loads_no_heavy_library():
    assert run_python("-c", LOADED_BY_HELP).splitlines()[-1] == "[]"


def test_a_station_loads_no_library_that_only_training_or_teaching_needs():
    script = "import sys, agent.run; print(sorted({'onnx', 'torch'} & set(sys.modules)))"
    assert run_python("-c", script).strip() == "[]"
