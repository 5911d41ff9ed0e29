"""Which PyTorch the scripts take, and what works with none."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from boards.images import encode_image
from models.folder import STARTER
from tests.support.boards import board

SCRIPTS = Path(__file__).parents[2] / "scripts"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def requirements(part):
    lines = subprocess.check_output([sys.executable, SCRIPTS / "requirements.py", part], text=True)
    return [line.partition(">")[0] for line in lines.splitlines()]


def test_the_inspecting_set_lacks_only_what_brings_pytorch():
    assert requirements("pytorch") == ["torch", "torchvision"]
    inspecting = " ".join(requirements("inspecting"))
    assert "onnxruntime" in inspecting and "opencv-python-headless" in inspecting
    assert "torch" not in inspecting and "ultralytics" not in inspecting


@pytest.mark.parametrize(
    ("settings", "takes_cpu_build"),
    [
        ("", True),
        ("global.cert='/etc/ca.pem'", True),
        ("global.index-url='http://127.0.0.1/simple'", False),
        ("global.extra-index-url='file:///wheels'", False),
        (":env:.find-links='/wheels'", False),
        (":env:.no-index='1'", False),
    ],
)
def test_the_cpu_build_is_taken_unless_pip_has_sources_of_its_own(
    tmp_path, settings, takes_cpu_build
):
    # This pip only records what it is asked, and fails as if the index were out of reach.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python").symlink_to(sys.executable)
    (pip := tmp_path / "bin" / "pip").write_text(
        '#!/bin/bash\n[ "$1" = config ] && echo "$SETTINGS" && exit\n'
        'echo "$@"; cat "${@: -1}"; exit 1\n'
    )
    pip.chmod(0o755)
    script = 'set -euo pipefail; source "$1"; prefer_cpu_pytorch "$2"'
    done = subprocess.run(
        ["bash", "-c", script, "bash", SCRIPTS / "pytorch.sh", tmp_path],
        env=os.environ | {"SETTINGS": settings},
        capture_output=True,
        text=True,
        check=True,
    )
    asked = f"--index-url {CPU_INDEX}" in done.stdout and "torchvision>=" in done.stdout
    assert asked == ("PyPI's is used" in done.stderr) == takes_cpu_build


def test_without_pytorch_it_inspects_and_each_training_command_says_what_to_install(tmp_path):
    def fedaoi(*arguments):
        hide = "import sys; sys.modules.update(torch=None, torchvision=None, ultralytics=None)"
        command = [sys.executable, "-c", f"{hide}; from fedaoi.cli import main; main()"]
        return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True)

    (photo := tmp_path / "a.jpg").write_bytes(encode_image(board(6, 5)[0]))
    assert fedaoi("inspect", photo).stdout.startswith("fail")
    out = ("--out", tmp_path / "m")
    for arguments in (("train", tmp_path, *out), ("export", STARTER, *out), ("demo",)):
        done = fedaoi(*arguments)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert "scripts/install --with-training" in done.stderr
