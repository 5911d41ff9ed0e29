"""Whether pictures can reach a station."""

import math
import os
import time
from pathlib import Path

from agent.capture import motion
from agent.capture.config import SourceConfig
from agent.capture.drivers import driver_class
from agent.capture.feed import Feed
from boards.errors import DataError
from fedaoi.doctor.permissions import ServiceUser
from fedaoi.doctor.result import CheckResult

PATIENCE_SECONDS = 10.0
_MAKE_IT_FIT = "Make source.resolution and source.region fit the camera."


def check_source(source: SourceConfig, user: ServiceUser, running: bool) -> CheckResult:
    """Take one picture, or list the folder. A `running` station holds its device for itself."""
    if source.kind == "upload":
        return CheckResult("camera", "ok", "None is configured; boards are uploaded")
    if source.kind == "folder":
        return _check_folder(source, user)
    try:
        feed = Feed(source)
    except DataError as error:
        return _failed(str(error), driver_class(source.kind).advice)
    if running and feed.driver.exclusive:
        found = f"The station holds {feed.driver.name}, so see its page for the picture"
        return CheckResult("camera", "ok", found)
    if path := feed.driver.device_file:
        if not path.exists():
            present = ", ".join(map(str, sorted(Path("/dev/v4l/by-id").glob("*"))))
            remedy = f"Set source.device to one of {present}." if present else "Plug the camera in."
            return _failed(f"{path} does not exist", remedy)
        if not user.may(os.R_OK | os.W_OK, path):
            remedy = f"Run `sudo usermod --append --groups video {user.name}`, and start it again."
            return _failed(f"{user.name} may not open {path}", remedy)
        if running:
            found = f"{path} is there. The station holds it, so see its page for the picture"
            return CheckResult("camera", "ok", found)
    return _check_picture(feed, source)


def _failed(found: str, remedy: str) -> CheckResult:
    return CheckResult("camera", "failed", found, remedy)


def _check_folder(source: SourceConfig, user: ServiceUser) -> CheckResult:
    folder = source.path
    assert folder
    if not folder.is_dir():
        return _failed(f"{folder} is not a folder", "Mount the share, or correct source.path.")
    if not user.may(os.R_OK | os.X_OK, folder):
        return _failed(f"{user.name} may not list {folder}", "Give that user read access.")
    if source.delete_inspected and not user.may(os.W_OK, folder):
        remedy = "Give that user write access, or turn source.delete_inspected off."
        return _failed(f"{user.name} may not delete from {folder}", remedy)
    return CheckResult("camera", "ok", f"{folder} can be watched")


def _check_picture(feed: Feed, source: SourceConfig) -> CheckResult:
    name, remedy = feed.driver.name, feed.driver.advice
    feed.start()
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (frame := feed.exposed_after(-math.inf, 0.1)) and not feed.fault:
        if time.monotonic() > deadline or (source.trigger_line and feed.is_alive()):
            break
    feed.stop()
    if frame is None and feed.fault:
        remedy = remedy if feed.driver.exclusive else _MAKE_IT_FIT
        return _failed(f"{name}: {feed.fault}", remedy)
    if frame is None and source.trigger_line and feed.is_alive():
        return CheckResult("camera", "ok", f"{name} answers, and waits for {source.trigger_line}")
    if frame is None:
        return _failed(f"No picture from {name}", f"Check its cable and power. {remedy}")
    if motion.is_dark(motion.thumbnail(frame.image)):
        remedy = "Unless that is the empty belt, check the light, the lens cap and the exposure."
        return CheckResult("camera", "warning", f"The picture from {name} is black", remedy)
    return CheckResult(
        "camera", "ok", f"{name} gives {frame.image.shape[1]}x{frame.image.shape[0]}"
    )
