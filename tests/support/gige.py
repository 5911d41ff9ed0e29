"""Aravis's own simulated GigE Vision camera, in a network namespace with only loopback.

Discovery broadcasts, so nothing here may run on a real network. The camera is a process of its
own, which shows the picture in a file. Run as: python -m tests.support.gige FOLDER
"""

import ctypes
import functools
import os
import subprocess
import sys
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest

SERIAL = "GV01"
_ROOT = Path(__file__).parents[2]
_Pointer = ctypes.c_void_p
_Fill = ctypes.CFUNCTYPE(None, _Pointer, _Pointer, *[ctypes.c_uint32] * 3)
_EDGE, _SOFTWARE_TRIGGER = 0x308, 0x30C  # the simulator's registers
_EDGES = ["RisingEdge", "FallingEdge"]
# The simulator draws one of GLib's random numbers for each packet, and drops it if that is under
# the share to lose. From this seed, only the first of a thousand draws is under `_RARELY`.
_RARELY, _SEED_THAT_LOSES_THE_LEADER = 0.001, 2004


def _is_isolated():
    return "FEDAOI_ISOLATED" in os.environ


def on_loopback_alone(test):
    """Run the test again in a namespace of its own, unless this is that run."""

    @functools.wraps(test)
    def isolated(*arguments, **fixtures):
        if _is_isolated():
            return test(*arguments, **fixtures)
        unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
        if subprocess.run([*unshare, "true"], capture_output=True).returncode:
            pytest.skip("this user may not make a network namespace")
        this = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
        again = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", this]
        done = subprocess.run(
            [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *again],
            capture_output=True,
            text=True,
            cwd=_ROOT,
            env=os.environ | {"FEDAOI_ISOLATED": "1", "HF_HUB_OFFLINE": "1"},
            timeout=600,
        )
        assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout + done.stderr
        return None

    return isolated


class GigeCamera:
    def __init__(self, folder, picture):
        assert _is_isolated()
        self._folder = folder
        self.show(picture)

    def show(self, picture):
        """The whole sensor, in BGR."""
        np.save(self._folder / "next.npy", picture)
        (self._folder / "next.npy").replace(self._folder / "picture.npy")

    def lose_packets(self, share):
        self._tell(f"lose_packets {share}")

    def pulse(self, lose="nothing"):
        """Pulse Line1. The frame may lose its "leader", the packet with its id, or "all"."""
        self._tell(f"pulse {lose}")

    def restart(self):
        """Forget every setting, so quickly that no read of the station's fails."""
        self._tell("restart")

    def trigger_edge(self, edge=""):
        """Set TriggerActivation, if `edge` is given, and return it."""
        return self._tell(f"trigger_edge {edge}")

    def _tell(self, command):
        print(command, file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        assert reply, "the simulator has ended"
        return reply.strip()

    def plug_in(self):
        command = [sys.executable, "-m", "tests.support.gige", self._folder]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=_ROOT
        )
        assert self._process.stdout.readline() == "ready\n"

    def pull_cable(self):
        self._process.kill()
        self._process.communicate()

    def __enter__(self):
        self.plug_in()
        return self

    def __exit__(self, *_):
        self.pull_cable()


def _as_sent(picture, pixel_format):
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    mosaic = picture[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = picture[::2, ::2, 2], picture[1::2, 1::2, 0]
    by_code = {
        0x01080001: grey,
        0x01100007: grey.astype("<u2") * 257,
        0x01080009: mosaic,
        0x02180014: picture[..., ::-1],
    }
    return by_code[pixel_format].tobytes()


class _Simulator:
    """Through ctypes, because the bindings hand out only copies of a buffer's memory."""

    def __init__(self, folder):
        self._folder, self._noise = folder, np.random.default_rng(0)
        self._library = library = ctypes.CDLL("libaravis-0.8.so.0")  # with GLib's functions too
        for name in (
            "gv_fake_camera_new_full",
            "gv_fake_camera_get_fake_camera",
            "buffer_get_data",
        ):
            getattr(library, f"arv_{name}").restype = _Pointer
        self._on_fill = _Fill(self._fill)
        self._filled, self._seed = threading.Event(), None
        self._describe()
        self._start()

    def _describe(self):
        """Add a falling edge, and a Line1 that is the software trigger under another name."""
        library = self._library
        library.arv_fake_camera_new.restype = _Pointer
        library.arv_fake_camera_get_genicam_xml.restype = ctypes.c_char_p
        plain = _Pointer(library.arv_fake_camera_new(SERIAL.encode()))
        xml = library.arv_fake_camera_get_genicam_xml(plain, None).decode()
        for name, feature in (("Line1", "TriggerSource"), ("FallingEdge", "TriggerActivation")):
            end = f"<pValue>{feature}Register</pValue>"
            xml = xml.replace(end, f'<EnumEntry Name="{name}"><Value>1</Value></EnumEntry>{end}')
        (self._folder / "camera.xml").write_text(xml)

    def _start(self):
        library, xml = self._library, bytes(self._folder / "camera.xml")
        self._camera = _Pointer(
            library.arv_gv_fake_camera_new_full(b"127.0.0.1", SERIAL.encode(), xml)
        )
        self._sensor = _Pointer(library.arv_gv_fake_camera_get_fake_camera(self._camera))
        library.arv_fake_camera_set_fill_pattern(self._sensor, self._on_fill, None, None)
        self._loss = 0.0

    def _fill(self, buffer, _data, _exposure, _gain, pixel_format):
        library = self._library
        left, top, width, height = (ctypes.c_int() for _ in range(4))
        region = map(ctypes.byref, (left, top, width, height))
        library.arv_buffer_get_image_region(_Pointer(buffer), *region)
        picture = np.load(self._folder / "picture.npy")[top.value :, left.value :]
        picture = np.resize(picture[: height.value, : width.value], (height.value, width.value, 3))
        noise = self._noise.integers(2, size=picture.shape, dtype=np.uint8)
        data = _as_sent(picture ^ noise, pixel_format)
        ctypes.memmove(library.arv_buffer_get_data(_Pointer(buffer), None), data, len(data))
        library.g_object_set(self._camera, b"gvsp-lost-ratio", ctypes.c_double(self._loss), None)
        if self._seed is not None:
            library.g_random_set_seed(self._seed)
        self._filled.set()

    def lose_packets(self, share):
        self._loss, self._seed = float(share), None

    def pulse(self, lose):
        self.lose_packets({"nothing": 0, "leader": _RARELY, "all": 1}[lose])
        if lose == "leader":
            self._seed = _SEED_THAT_LOSES_THE_LEADER
        self._filled.clear()
        self._library.arv_fake_camera_write_register(self._sensor, _SOFTWARE_TRIGGER, 1)
        assert self._filled.wait(30), "the camera is not waiting for a trigger"

    def restart(self):
        self._library.g_object_unref(self._camera)
        self._start()

    def trigger_edge(self, edge=None):
        if edge:
            self._library.arv_fake_camera_write_register(self._sensor, _EDGE, _EDGES.index(edge))
        value = ctypes.c_uint32()
        self._library.arv_fake_camera_read_register(self._sensor, _EDGE, ctypes.byref(value))
        return _EDGES[value.value]


if __name__ == "__main__":
    simulator = _Simulator(Path(sys.argv[1]))
    print("ready", flush=True)
    for line in sys.stdin:
        name, *arguments = line.split()
        print(getattr(simulator, name)(*arguments), flush=True)
