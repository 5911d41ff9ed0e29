"""Turns a feed of frames into one capture for each board."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from agent.capture import motion
from agent.capture.config import SourceConfig
from agent.capture.feed import CameraFrame, Feed
from agent.capture.source import Capture, Source, Submit, Trigger
from agent.error_boundary import ErrorBoundary
from boards.errors import DataError
from boards.images import encode_image, read_image
from fileio.atomic import write_atomically

_FRAME_WAIT_SECONDS = 2.0
_DARK_SECONDS = 3.0
_TURN_SECONDS = 10.0


class CameraSource(Source):
    """Submits a frame when a board comes to rest, on its trigger line, or when asked for one."""

    def __init__(
        self, config: SourceConfig, state_dir: Path, submit: Submit, table: str = ""
    ) -> None:
        """`table` is its name under `[sources]`, if it is a further camera."""
        self.feed = Feed(config, self._on_line_trigger)
        self.takes_requests = config.takes_requests
        self._config = config
        self._name = self.feed.driver.name
        self._submit = submit
        self._belt_file = state_dir / (f"empty-belt-{table}.png" if table else "empty-belt.png")
        self._empty_belt: motion.Thumbnail | None = None
        if self._belt_file.exists():
            self._empty_belt = motion.thumbnail(read_image(self._belt_file))
        self._dark_since: float | None = None
        self._checks_freezing = self.feed.driver.live and config.frozen_seconds > 0
        self._frozen = False
        self._last_answered: float | None = None
        self._motion = motion.MotionState()
        self._error_boundary = ErrorBoundary("Watching the camera")
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="trigger", daemon=True)
        self._requests = ThreadPoolExecutor(1, "request")

    def start(self) -> None:
        self.feed.start()
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._requests.shutdown()
        self._thread.join(1)
        self.feed.stop()

    def live_frame(self) -> CameraFrame | None:
        """What the camera sees now, or None if its picture is missing or frozen."""
        return None if self._frozen else self.feed.newest()

    def problem(self) -> str | None:
        if no_picture := self.feed.problem():
            return no_picture
        since = self._dark_since
        if since is not None and time.monotonic() - since > _DARK_SECONDS:
            return f"The picture from {self._name} is black. Is the light off or the lens covered?"
        if self._frozen:
            return f"The picture from {self._name} is frozen. Restart the camera."
        return self._error_boundary.problem

    def request(self, trigger: Trigger, after: Capture | None = None) -> Capture:
        """Inspect the first frame exposed after the trigger. There is a verdict even if none comes.

        The frame is taken at once, but is judged only `after` that capture, which may tell the
        product.
        """
        capture = Capture(self._name, trigger=replace(trigger, was_requested=True))
        try:
            self._requests.submit(self._answer, capture, after)
        except RuntimeError:
            self._submit(replace(capture, error="the station is stopping"))
        return capture

    def teach_empty_belt(self) -> None:
        """Keep the live picture as the background that the motion trigger compares with."""
        frame = self.feed.newest()
        if frame is None:
            raise DataError("the camera gives no picture")
        write_atomically(self._belt_file, encode_image(frame.image, ".png"))
        self._empty_belt = motion.thumbnail(frame.image)

    def _answer(self, capture: Capture, after: Capture | None) -> None:
        # On a trigger line the PLC itself sets the moment, which may be straight away.
        earliest = capture.trigger.time + (
            0 if self._config.trigger_line else self._config.delay_seconds
        )
        self.feed.driver.expose_at(earliest)
        frame = self.feed.exposed_after(earliest, earliest + _FRAME_WAIT_SECONDS - time.monotonic())
        if after:
            after.progress.inspected.wait(_TURN_SECONDS)
        if frame is None:
            self._submit(replace(capture, error=f"no fresh picture came from {self._name}"))
        else:
            self._submit(self._with_frame(capture, frame))

    def _on_line_trigger(self, frame: CameraFrame) -> None:
        if self._config.trigger == "line":
            self._submit(self._with_frame(Capture(self._name), frame))

    def _with_frame(self, capture: Capture, frame: CameraFrame) -> Capture:
        capture = replace(capture, frame_id=frame.frame_id)
        if frame.fault:
            return replace(capture, error=f"{self._name}: {frame.fault}")
        # A frozen picture of a good board would pass every board after it.
        repeated = self._checks_freezing and frame.unchanged_since == self._last_answered
        self._last_answered = frame.unchanged_since
        if repeated or self._unchanged_too_long(frame):
            return replace(capture, error=f"the picture from {self._name} is frozen")
        return replace(capture, frame=frame.image)

    def _unchanged_too_long(self, frame: CameraFrame) -> bool:
        unchanged = frame.received - frame.unchanged_since
        return self._checks_freezing and unchanged > self._config.frozen_seconds

    def _is_frozen(self, frame: CameraFrame) -> bool:
        """A smooth, empty belt is exempt: compression can remove all noise, so that it repeats."""
        if not self._unchanged_too_long(frame):
            return False
        if motion.is_grainy(frame.image):
            return True
        share = motion.board_share(motion.thumbnail(frame.image), self._empty_belt)
        return share >= self._config.board_share

    def _watch(self) -> None:
        seconds = 0.0
        while not self._stop.is_set():
            frame = self.feed.exposed_after(seconds, timeout=0.25)
            seconds = frame.exposed if frame else seconds
            with self._error_boundary:
                self.feed.replace_hung_reader()
                if frame and not frame.fault:
                    self._on_frame(frame)

    def _on_frame(self, frame: CameraFrame) -> None:
        self._frozen = self._is_frozen(frame)
        if self._config.trigger != "motion":
            self._stop.wait(0.25)
            return
        picture = motion.thumbnail(frame.image)
        # A dark belt that was taught as empty is no fault.
        dark = motion.is_dark(picture)
        if dark and self._empty_belt is not None:
            dark = not motion.is_dark(self._empty_belt)
        self._dark_since = (self._dark_since or frame.received) if dark else None
        if dark:
            return  # keep the state, or the same board is inspected again when the light returns
        self._motion, event = motion.advance(
            self._motion, picture, frame.exposed, self._config, self._empty_belt
        )
        if event is motion.MotionEvent.ARRIVED:
            self._submit(Capture(self._name, frame=frame.image, frame_id=frame.frame_id))
        elif event is motion.MotionEvent.PASSED_THROUGH:
            self._submit(Capture(self._name, error="a board went by without coming to rest"))
