"""Aravis's own simulated GigE Vision camera, in a network namespace with only loopback.

Discovery broadcasts, so nothing here may run on a real network. The camera is a process of its
own, which shows the picture in a file. Run as: python -m tests.support.gige FOLDER
"""

import ctypes
import functools
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest

SERIAL = "GV01"
_ROOT = Path(__file__).parents[2]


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
        (self._folder / "loss").write_text(str(share))
        time.sleep(0.2)

    def plug_in(self):
        command = [sys.executable, "-m", "tests.support.gige", self._folder]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, cwd=_ROOT)
        assert self._process.stdout.readline() == b"ready\n"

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


def _serve(folder):
    """Through ctypes, because the bindings hand out only copies of a buffer's memory."""
    aravis, gobject = ctypes.CDLL("libaravis-0.8.so.0"), ctypes.CDLL("libgobject-2.0.so.0")
    pointer = ctypes.c_void_p
    for name in ("gv_fake_camera_new", "gv_fake_camera_get_fake_camera", "buffer_get_data"):
        getattr(aravis, f"arv_{name}").restype = pointer
    noise = np.random.default_rng(0)

    @ctypes.CFUNCTYPE(None, pointer, pointer, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_uint32)
    def fill(buffer, _data, _exposure, _gain, pixel_format):
        left, top, width, height = (ctypes.c_int() for _ in range(4))
        region = map(ctypes.byref, (left, top, width, height))
        aravis.arv_buffer_get_image_region(pointer(buffer), *region)
        picture = np.load(folder / "picture.npy")[top.value :, left.value :]
        picture = np.resize(picture[: height.value, : width.value], (height.value, width.value, 3))
        data = _as_sent(
            picture ^ noise.integers(2, size=picture.shape, dtype=np.uint8), pixel_format
        )
        ctypes.memmove(aravis.arv_buffer_get_data(pointer(buffer), None), data, len(data))

    camera = pointer(aravis.arv_gv_fake_camera_new(b"127.0.0.1", SERIAL.encode()))
    sensor = pointer(aravis.arv_gv_fake_camera_get_fake_camera(camera))
    aravis.arv_fake_camera_set_fill_pattern(sensor, fill, None, None)
    print("ready", flush=True)
    while os.getppid() != 1:
        with suppress(OSError, ValueError):
            share = ctypes.c_double(float((folder / "loss").read_text()))
            gobject.g_object_set(camera, b"gvsp-lost-ratio", share, None)
        time.sleep(0.05)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
