"""Imports ultralytics so that it goes neither online nor near the user's settings."""

import atexit
import importlib
import os
import shutil
import tempfile

import torch
from PIL import Image

_settings = tempfile.mkdtemp(prefix="fedaoi-ultralytics-")
atexit.register(shutil.rmtree, _settings, ignore_errors=True)
os.environ.update(
    YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=_settings
)
# ultralytics would set this to 1 for every child process.
os.environ.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads()))

# It also wraps Pillow's `open` to install a HEIF plug-in whenever any file fails to open.
_open = Image.open
importlib.import_module("ultralytics")
Image.open = _open
