"""The manual's shell examples work: the quick ones are run on drawn boards, and all are parsed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import onnxruntime
import pytest
import typer

from fedaoi.cli import app
from models.folder import STARTER
from rig.mosquitto import free_port, wait_for
from tests.support.boards import board
from tests.support.python import ROOT
from tests.support.station import board_file, defective
from tests.support.teaching import GOOD, GOOD_SEEDS, stained

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = re.compile(
    r"^(sudo|journalctl) "  # These need root and systemd.
    r"|^(pip|python3|builder/bin/\w+|scripts/\w+)\b"  # These install packages.
    r"|^(/usr/sbin/mosquitto|fedaoi agent|fedaoi aggregator) "  # These run until they are stopped.
    r"|--minutes|best\.pt|^fedaoi study (?!.*--dry-run)"  # These train or export.
)
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": str(ROOT),
    "no_proxy": "127.0.0.1",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def is_http_example(block):
    return "curl " in block


def lines(page):
    plain = [block for block in blocks(page, "sh") if not is_http_example(block)]
    return "".join(plain).splitlines()


def parse(words, whole):
    """Raises as the command line would. A mention in a sentence may leave arguments out."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    if whole:
        command.make_context("fedaoi", words)
    else:
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, words


def write_inputs(folder):
    """The boards and config files that the examples name."""
    pictures = {
        "board.jpg": stained(),
        "photos/good.jpg": GOOD,
        "photos/bad.jpg": defective(1),
        "known-boards/good/1.jpg": board_file(200),
        "known-boards/bad/1.jpg": defective(2),
        **{f"good-boards/{seed}.jpg": board_file(seed) for seed in GOOD_SEEDS},
        **{f"faults/stain/{number}.jpg": stained(number) for number in range(3)},
    }
    for name, data in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    for page in PAGES:
        for block in blocks(page, "toml"):
            if named := re.match(r"# (\S+\.toml)\n", block):
                (folder / named[1]).write_text(block)


def shell(script, folder):
    return subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=ENVIRONMENT,
        input="a password for the test\n",
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_command_line_accepts_every_command(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in lines(page):
        words = shlex.split(line, comments=True)
        program, *arguments = words[1:] if words[0] == "sudo" else words
        if Path(program).name == "fedaoi":
            parse(arguments, whole=True)
        elif program.startswith("scripts/"):
            script = (ROOT / program).read_text()
            assert all(f"{word})" in script for word in arguments if word.startswith("--")), line
    for mention in re.findall(r"`(?:sudo )?fedaoi ([^`]+)`", page.read_text()):
        parse(mention.split(), whole=False)


def test_the_quick_examples_run(tmp_path, backbone):
    write_inputs(tmp_path)
    shutil.copytree(STARTER, tmp_path / "my-model")  # in place of the one that takes minutes
    # These pages make the reference and the labelled set that the others use.
    first = [ROOT / "README.md", ROOT / "docs/data.md"]
    ran = set()
    for line in (line for page in first + PAGES for line in lines(page)):
        words = tuple(shlex.split(line, comments=True))
        if NOT_RUN.search(line) or words in ran:
            continue
        ran.add(words)
        result = shell(line, tmp_path)
        # One of the photos is defective, and two boards are too few to show a claim.
        expected = 1 if words[1] == "inspect" or "--max-escapes" in words else 0
        assert result.returncode == expected, f"{line}\n{result.stdout}{result.stderr}"
        assert "Traceback" not in result.stderr, line
        for written in re.findall(r"--(?:out|save|report|contact-sheet) (\S+)", line):
            assert "--dry-run" in words or (tmp_path / written).exists(), line
    assert len(ran) > 20


def test_a_new_station_is_taught_over_http(tmp_path, backbone):
    write_inputs(tmp_path)
    port = free_port()
    with (tmp_path / "station.toml").open("a") as config:
        config.write(f"\n[web]\nport = {port}\n")
    (first_start,) = blocks(ROOT / "docs/station-guide.md", "sh")
    (example,) = filter(is_http_example, blocks(ROOT / "docs/line-integration.md", "sh"))

    def is_serving():
        assert station.poll() is None
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).is_success

    start = ["bash", "-ec", first_start.replace("fedaoi agent", "exec fedaoi agent")]
    with subprocess.Popen(start, cwd=tmp_path, env=ENVIRONMENT) as station:
        try:
            wait_for(is_serving, 120)
            result = shell(example.replace(":8080/", f":{port}/"), tmp_path)
            assert result.returncode == 0, result.stdout + result.stderr
            found = httpx.get(f"http://127.0.0.1:{port}/api/boards", trust_env=False).json()
        finally:
            station.terminate()
    (record,) = found["boards"]
    assert (record["serial"], record["product"], record["verdict"]) == ("SN-1042", "mk2", "fail")
    assert record["reference"]


def test_a_model_runs_in_plain_onnxruntime(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STARTER, "my-model")
    (example,) = blocks(ROOT / "docs/training.md", "python")
    names = {"onnxruntime": onnxruntime, "numpy": np, "bgr": board(0, 3, (320, 256))[0]}
    exec(example, names)
    assert names["boxes"].shape == (len(names["scores"]), 4)
    assert names["scores"].max(axis=1).min() >= 0.3
