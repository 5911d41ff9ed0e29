"""`fedaoi aggregator` as a user and as systemd meet it."""

import socket
from pathlib import Path

import pytest

from fedaoi.commands.aggregator import aggregator
from federation.errors import FederationError
from models.errors import ModelError
from rig.deployment import Deployment, to_toml
from rig.mosquitto import free_port
from service.errors import ServiceError


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"round": {"steps": 5}}, "unknown setting round; did you mean rounds"),
        ({"rounds": {"quorum": 2}}, "rounds.quorum: should be less than or equal to 1"),
        ({"strategy": {"name": "fedmagic"}}, "strategy: no strategy is called fedmagic"),
        ({"strategy": {"name": "median", "mu": 1}}, "median has no setting mu"),
        ({"broker": {"host": "broker.example"}}, "plain text; .* allow_plaintext"),
        ({"broker": {"ca": "gone.pem"}}, r"gone\.pem: not a usable CA certificate: No such"),
        ({"signing_key": "aggregator.pub"}, r"aggregator\.pub: not an unencrypted Ed25519 private"),
        ({"sites_dir": "nowhere"}, "nowhere: the folder of sites' public keys does not exist"),
        ({"model": "nowhere"}, "nowhere: no such model folder"),
    ],
)
def test_a_bad_config_gets_one_plain_message(tmp_path, monkeypatch, settings, message):
    for name in ("configure_logging", "stop_on_signals"):
        monkeypatch.setattr(f"service.lifecycle.{name}", lambda: None)
    config = tmp_path / "aggregator.toml"
    config.write_text(to_toml(Deployment(tmp_path, free_port()).aggregator_settings(**settings)))
    with pytest.raises((ServiceError, FederationError, ModelError), match=message):
        aggregator(config)


def test_with_no_broker_it_tells_systemd_it_is_alive_and_stops_cleanly(tmp_path, monkeypatch):
    deployment = Deployment(tmp_path, free_port())
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(120)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + systemd.getsockname()[1:].decode())
        with deployment.launch("aggregator", deployment.aggregator_settings()) as process:
            try:
                assert systemd.recv(200).startswith(b"READY=1")
                assert [systemd.recv(200) for _ in range(2)] == [b"WATCHDOG=1"] * 2
                assert "libtorch" not in Path(f"/proc/{process.pid}/maps").read_text()
            finally:
                process.terminate()
    assert process.returncode == 0
