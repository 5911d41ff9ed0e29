"""`fedaoi provision place` under a scratch root, and the installer's refusals."""

import grp
import os
import subprocess
from pathlib import Path

import pytest

from fedaoi.services import load_either
from tests.support.data_commands import Command

INSTALL = Path(__file__).parents[2] / "scripts" / "install"


class Machine:
    def __init__(self, command, folder):
        self._command, self._root = command, folder / "root"
        self.fleet, self.etc = folder / "fleet", self._root / "etc" / "fedaoi"
        command.run("provision", "init", self.fleet, "north", "south", "--broker", "127.0.0.1")

    def place(self, folder, *flags, code=0):
        where = ["--root", self._root, "--group", grp.getgrgid(os.getegid()).gr_name]
        output = self._command.run(
            "provision", "place", self.fleet / folder, *flags, *where, code=code
        )
        return (output.err if code else output.out).strip()


@pytest.fixture
def machine(tmp_path, capsys):
    return Machine(Command(capsys), tmp_path)


def test_stations_share_a_machine_with_their_own_identity_state_and_port(machine):
    assert machine.place("aggregator") == "fedaoi-aggregator"
    assert "with --instance" in machine.place("sites/north", code=2)
    for name, port in (("north", 8080), ("south", 8081)):
        assert machine.place(f"sites/{name}", "--instance") == f"fedaoi-agent@{name}"
        home = machine.etc / "stations" / name
        config = load_either(home / "agent.toml")
        assert (config.state_dir, config.web.port) == (Path("/var/lib/fedaoi/stations", name), port)
        own_key = (machine.fleet / "sites" / name / "signing.key").read_bytes()
        assert config.learning.signing_key.read_bytes() == own_key
        modes = [(home / file).stat().st_mode & 0o777 for file in (".", "tls.pem", "tls.key")]
        assert modes == [0o750, 0o640, 0o600]
    assert "north is installed already" in machine.place("sites/north", code=2)


def test_installing_again_keeps_edits_and_revocations(machine):
    machine.place("aggregator")
    config, revoked = machine.etc / "aggregator.toml", machine.etc / "sites" / "south.pub"
    config.write_text(config.read_text().replace("new_labels = 20", "new_labels = 7"))
    revoked.unlink()
    assert machine.place("aggregator") == "fedaoi-aggregator"
    assert (load_either(config).rounds.new_labels, revoked.exists()) == (7, False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/var/lib/fedaoi/agent", "/srv/state", 'needs state_dir = "/var/lib/fedaoi/agent"'),
        ("port = 8080", "prot = 8080", "did you mean web.port"),
    ],
)
def test_a_config_that_could_not_run_is_not_placed(machine, old, new, message):
    config = machine.fleet / "sites" / "north" / "agent.toml"
    config.write_text(config.read_text().replace(old, new))
    assert message in machine.place("sites/north", code=2)
    assert not machine.etc.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["."], "holds neither agent.toml nor aggregator.toml"),
        (["--wheels", "."], "exactly one wheel of fedaoi"),
        (["--wheels"], "needs a folder"),
        (["--backbone"], "needs a folder"),
        (["--backbone", "."], "holds no model.safetensors"),
        (["--instance"], "needs a station's config folder"),
        (["--inspect-only", "--with-training"], "not both"),
        (["--inspect-only", "--torch-index", "x"], "needs --with-training"),
        (["--with", "ray"], "takes genicam or opcua"),
        (["--force"], "unknown option"),
    ],
)
def test_the_installer_refuses_bad_arguments(tmp_path, arguments, message):
    # With no systemctl to be found, it could not go on to install even if a check were lost.
    (tmp_path / "dirname").symlink_to("/usr/bin/dirname")
    result = subprocess.run(
        ["/bin/bash", INSTALL, *arguments],
        cwd=tmp_path,
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert message in result.stderr
