"""`fedaoi agent` and `fedaoi users`, as systemd and a person run them."""

import os
import re
import select
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import psutil
import pytest

from agent.config import AgentConfig
from rig.mosquitto import wait_for
from service.config import load_config
from service.errors import ServiceError
from tests.support.station import board_file, defective, running_station

FEDAOI = [sys.executable, "-P", "-m", "fedaoi"]


def config_file(folder, text=""):
    path = folder / "station.toml"
    path.write_text(f'name = "line-1"\nstate_dir = "state"\n{text}')
    return path


def fedaoi(*arguments, typed=""):
    command = [*FEDAOI, *map(str, arguments)]
    return subprocess.run(command, input=typed, capture_output=True, text=True, timeout=120)


@contextmanager
def under_systemd(config):
    """Yields the process, its address, and the socket that systemd would listen on."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        name = f"fedaoi-test-{os.getpid()}"
        notices.bind(f"\0{name}")
        notices.settimeout(30)
        environment = os.environ | {"NOTIFY_SOCKET": f"@{name}"}
        process = subprocess.Popen([*FEDAOI, "agent", "--config", config], env=environment)
        try:
            wait_for(lambda: process.poll() or select.select([notices], [], [], 0)[0], 120)
            assert process.poll() is None
            ready = notices.recv(1000).decode()
            assert ready.startswith("READY=1")
            yield process, re.search(r"http://\S+", ready)[0], notices
        finally:
            process.kill()
            process.wait()


def test_the_service_with_no_camera_and_no_broker(tmp_path, backbone):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        config = config_file(
            tmp_path,
            f"""web = {{port = 0, sign_in = true}}
            source = {{kind = "usb", device = "{tmp_path}/unplugged"}}
            inspection.backbone = "{backbone.parent}"
            mqtt.port = {closed.getsockname()[1]}""",
        )
        added = fedaoi("users", "add", "ops", "--config", config, typed="short\n")
        assert (added.returncode, "at least 8" in added.stderr) == (2, True)
        token = fedaoi(
            "users", "token", "mes", "--role", "technician", "--config", config
        ).stdout.strip()
        with under_systemd(config) as (process, url, notices):
            headers = {"Authorization": f"Bearer {token}"}
            http = httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False)
            assert http.post("/api/inspect", content=defective()).json()["verdict"] == "fail"
            http.put("/api/products/default/good-boards", content=board_file()).raise_for_status()
            wait_for(lambda: http.get("/api/products/default/teaching").json()["reference"], 180)
            assert http.post("/api/inspect", content=defective()).json()["reference"]
            wait_for(lambda: "No picture" in http.get("/api/status").text)
            assert notices.recv(1000) == b"WATCHDOG=1"
            libraries = [mapped.path for mapped in psutil.Process(process.pid).memory_maps()]
            assert any("onnxruntime" in path for path in libraries)
            assert not any("libtorch" in path for path in libraries)

            second = fedaoi("agent", "--config", config)
            assert (second.returncode, second.stderr.count("\n")) == (2, 1)
            assert "another running service" in second.stderr

            process.send_signal(signal.SIGTERM)
            wait_for(lambda: notices.recv(1000) == b"STOPPING=1")
            assert process.wait(30) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[web]\nprot = 1", "unknown setting web.prot; did you mean web.port"),
        ('[source]\nkind = "folder"', "needs a path"),
        ('[source]\npath = "inbox"', 'path does not apply to kind = "upload"'),
        ('[source]\nkind = "folder"\npath = "."', "state_dir is inside source.path"),
        ('[source]\nkind = "stream"\nurl = "camera"', "starts with rtsp://"),
        ("[serial]\nfile_name_pattern = '('", "regular expression"),
        ('[source]\nkind = "usb"\ndevice = "video0"', "should be an index such as 0"),
        ("[source]\nregion = [1, 2, 3]", "should be [left, top, width, height]"),
        ("[modbus]", "modbus.allow is required"),
        ('[modbus]\nallow = ["plc"]', "modbus.allow"),
    ],
)
def test_a_bad_config_names_its_cause(tmp_path, text, message):
    with pytest.raises(ServiceError, match=re.escape(message)):
        load_config(config_file(tmp_path, text), AgentConfig)


@pytest.mark.parametrize("section", ["web", "modbus"])
def test_a_busy_port_names_its_setting(tmp_path, section):
    with socket.create_server(("127.0.0.1", 0)) as other:
        settings = {"web": {"port": 0}, "modbus": {"port": 0, "allow": ["127.0.0.1"]}}
        settings[section]["port"] = other.getsockname()[1]
        with (
            pytest.raises(ServiceError, match=f"in use.* {section}.port"),
            running_station(tmp_path, **settings),
        ):
            pass
