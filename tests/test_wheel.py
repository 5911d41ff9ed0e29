"""What an installed fedaoi has, beside its code. `benchmarks.installed` runs one."""

import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from models.folder import ModelFolder

ROOT = Path(__file__).parents[1]
PACKAGES = [
    "agent",
    "aggregator",
    "boards",
    "export",
    "fedaoi",
    "federation",
    "fileio",
    "models",
    "service",
]


def test_the_wheel_holds_pages_templates_and_the_starter(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        archive.extractall(tmp_path, [name for name in names if name.startswith("models/starter/")])
    needed = {
        str(path.relative_to(ROOT))
        for package in PACKAGES
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".html", ".js", ".css", ".svg")
    }
    assert "agent/web/line/line.html" in needed and needed - names == set()
    assert {"fedaoi/py.typed", "models/py.typed", "boards/py.typed"} <= names
    assert "model.onnx" in ModelFolder.open(tmp_path / "models" / "starter").manifest.hashes
