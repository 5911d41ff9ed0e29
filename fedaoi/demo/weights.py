"""Getting the backbone's weights for the demo, which must not hang on a network."""

import logging
import threading
import time

from fedaoi.backbone import fetch_if_online
from fedaoi.demo.watch import Stopped
from models.errors import ModelError
from models.reference import BACKBONE, find_backbone
from service.errors import ServiceError
from service.job import Job

log = logging.getLogger(__name__)

_DOWNLOAD_SECONDS = 90


def why_no_weights(stop: threading.Event) -> str | None:
    """Download the weights if this machine lacks them, and return why that failed, if it did."""
    try:
        find_backbone()
    except ModelError:
        log.info("Downloading %s from the Hugging Face hub, once", BACKBONE)
    else:
        return None
    # In a child process, so that a network which never answers cannot hold the demo up.
    download, deadline = Job(fetch_if_online), time.monotonic() + _DOWNLOAD_SECONDS
    try:
        while not download.wait(0.2):
            if stop.is_set():
                raise Stopped
            if time.monotonic() > deadline:
                return "the weights did not arrive in time; run `fedaoi backbone`"
        download.result()
    except (ModelError, ServiceError) as error:
        return str(error)
    finally:
        download.cancel()
    return None
