"""Imported before ultralytics, so that it neither goes online nor touches the user's settings."""

import atexit
import os
import shutil
import tempfile

import torch

_settings = tempfile.mkdtemp(prefix="fedaoi-ultralytics-")
atexit.register(shutil.rmtree, _settings, ignore_errors=True)
os.environ.update(
    YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", YOLO_CONFIG_DIR=_settings
)
# ultralytics would set this to 1 for every child process.
os.environ.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads()))
