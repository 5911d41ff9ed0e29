"""GigE Vision and USB3 Vision cameras, through Aravis."""

import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np

from agent.capture.drivers.base import (
    STALE_SECONDS,
    CameraDriver,
    CameraSettings,
    Frames,
    TimedImage,
)
from agent.capture.drivers.pixel_formats import is_supported, to_bgr
from boards.errors import DataError

HOW_TO_INSTALL = "Run scripts/install again with --with genicam"

_BUFFERS = 6
_IDLE_SECONDS = 1.0
"""A triggered camera is fired, or asked whether it is there, this often while no board comes."""
_FRAME_SECONDS = 1.5
_LAST_SHORT_ID = 65535
"""GigE Vision 1 counts from 1 to this, and then begins again."""
_NO_PICTURE = np.zeros((0, 0, 3), np.uint8)


@cache
def aravis() -> Any:
    """The library, through GObject introspection. Raises `DataError` if it is not installed."""
    try:
        import gi

        gi.require_version("Aravis", "0.8")
        from gi.repository import Aravis
    except (ImportError, ValueError):
        raise DataError(f'kind = "genicam" needs Aravis. {HOW_TO_INSTALL}') from None
    return Aravis


class GenicamDriver(CameraDriver):
    """With `trigger = "request"` and no line, each frame is one that this driver fired itself."""

    keys = frozenset({"device", "exposure", "gain", "pixel_format", "packet_size", "trigger_line"})
    advice = "Close other programs that use it. `arv-tool-0.8` lists the cameras in reach."
    crops = exclusive = True

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings)
        self._aravis = aravis()
        self._wanted_at = math.inf
        self._wanted = threading.Condition()

    @classmethod
    def validate(cls, settings: CameraSettings) -> None:
        if "device" not in settings.model_fields_set:
            raise ValueError('kind = "genicam" needs a device: its serial number or its address')
        if settings.pixel_format and not is_supported(settings.pixel_format):
            raise ValueError(
                "pixel_format should be Mono, Bayer, RGB or BGR at 8 to 16 bits and not packed, "
                'such as "Mono8" or "BayerRG12"'
            )
        if settings.trigger_line and settings.trigger == "motion":
            raise ValueError('trigger_line needs trigger = "line" or "request"')

    @property
    def name(self) -> str:
        return f"camera {self.settings.device}"

    def expose_at(self, moment: float) -> None:
        with self._wanted:
            self._wanted_at = moment
            self._wanted.notify_all()

    def frames(self) -> Frames:
        from gi.repository import GLib

        try:
            with self._streaming() as (camera, stream, pixel_format):
                fired = self.settings.trigger == "request" and not self.settings.trigger_line
                read = self._fired if fired else self._awaited
                yield from read(camera, stream, pixel_format)
        except GLib.Error as error:
            raise DataError(f"Aravis reports: {error.message}") from None

    @contextmanager
    def _streaming(self) -> Iterator[tuple[Any, Any, str]]:
        camera = self._aravis.Camera.new(self._device_id())
        self._set_up(camera)
        if not is_supported(pixel_format := camera.get_pixel_format_as_string()):
            raise DataError(f"It sends {pixel_format}; set source.pixel_format")
        stream = camera.create_stream(None, None)
        for _ in range(_BUFFERS):
            stream.push_buffer(self._aravis.Buffer.new_allocate(camera.get_payload()))
        camera.start_acquisition()
        try:
            yield camera, stream, pixel_format
        finally:
            with suppress(Exception):  # its cable may be out
                camera.stop_acquisition()

    def _device_id(self) -> str:
        """An address is opened as it is. A serial number is looked for among all cameras."""
        wanted, library = str(self.settings.device), self._aravis
        if re.fullmatch(r"\d+(\.\d+){3}", wanted):
            return wanted
        library.update_device_list()
        found = {
            library.get_device_serial_nbr(index): library.get_device_id(index)
            for index in range(library.get_n_devices())
        }
        # A serial of digits alone has been read as a number, which drops its leading zeros.
        for serial, device_id in found.items():
            if wanted.lstrip("0") in (str(serial).lstrip("0"), device_id):
                return str(device_id)
        present = f"Found: {', '.join(map(str, found))}" if found else "Check its cable and power"
        raise DataError(f"No camera has that serial number. {present}")

    def _set_up(self, camera: Any) -> None:
        settings, library = self.settings, self._aravis
        camera.stop_acquisition()  # a station that was killed leaves it running
        camera.set_acquisition_mode(library.AcquisitionMode.CONTINUOUS)
        if settings.pixel_format:
            camera.set_pixel_format_from_string(settings.pixel_format)
        if settings.region:
            camera.set_region(*settings.region)
            if (given := tuple(camera.get_region())) != settings.region:
                raise DataError(f"It takes {list(given)}, and not source.region")
        if settings.exposure is not None:
            if camera.is_exposure_auto_available():
                camera.set_exposure_time_auto(library.Auto.OFF)
            _check_range("exposure", settings.exposure, camera.get_exposure_time_bounds())
            camera.set_exposure_time(settings.exposure)
        if settings.gain is not None:
            if camera.is_gain_auto_available():
                camera.set_gain_auto(library.Auto.OFF)
            _check_range("gain", settings.gain, camera.get_gain_bounds())
            camera.set_gain(settings.gain)
        if settings.packet_size and camera.is_gv_device():
            camera.gv_set_packet_size(settings.packet_size)
        if settings.trigger == "motion":
            camera.clear_triggers()
        else:
            camera.set_trigger(settings.trigger_line or "Software")

    def _fired(self, camera: Any, stream: Any, pixel_format: str) -> Frames:
        """One frame is under way at a time, and must have the next id, so it is that trigger's."""
        last_id, limit = None, _FRAME_SECONDS + camera.get_exposure_time() / 1e6
        while True:
            fired_at = time.monotonic()
            camera.software_trigger()
            if (buffer := stream.timeout_pop_buffer(round(1e6 * limit))) is None:
                # It may yet come, and would then be taken for the next. A new stream drops it.
                raise DataError("It sent no frame for its trigger")
            frame = self._taken(stream, buffer, pixel_format, fired_at)
            if frame.frame_id and _skipped(last_id, frame.frame_id):
                yield frame._replace(fault=f"frame {frame.frame_id} is not the one that was fired")
                return
            yield frame
            last_id = frame.frame_id or None
            self._await_turn(fired_at + _IDLE_SECONDS)

    def _await_turn(self, idle_at: float) -> None:
        with self._wanted:
            # An idle frame must not be under way when the wanted one is due.
            while (due := idle_at if math.isinf(self._wanted_at) else self._wanted_at) > (
                now := time.monotonic()
            ):
                self._wanted.wait(due - now)
            self._wanted_at = math.inf

    def _awaited(self, camera: Any, stream: Any, pixel_format: str) -> Frames:
        """Frames that the camera takes by itself: freely, or on its trigger line."""
        on_line, last_id = bool(self.settings.trigger_line), None
        exposure = camera.get_exposure_time() / 1e6
        while True:
            seconds = _IDLE_SECONDS if on_line else STALE_SECONDS
            if (buffer := stream.timeout_pop_buffer(round(1e6 * seconds))) is None:
                if not on_line:
                    return
                camera.get_trigger_source()  # raises if the camera is gone
                yield None
                continue
            age = max(0.0, time.time() - buffer.get_system_timestamp() / 1e9) + exposure
            frame = self._taken(stream, buffer, pixel_format, time.monotonic() - age)
            if on_line and frame.frame_id:
                for _ in range(min(_skipped(last_id, frame.frame_id), _BUFFERS)):
                    yield TimedImage(_NO_PICTURE, -math.inf, None, "a triggered frame never came")
            yield frame
            last_id = frame.frame_id or None

    def _taken(self, stream: Any, buffer: Any, pixel_format: str, exposed: float) -> TimedImage:
        try:
            frame_id = buffer.get_frame_id()
            if (status := buffer.get_status()) != self._aravis.BufferStatus.SUCCESS:
                fault = f"frame {frame_id} lost packets on its way ({status.value_nick})"
                return TimedImage(_NO_PICTURE, exposed, frame_id, fault)
            size_wh = buffer.get_image_width(), buffer.get_image_height()
            return TimedImage(to_bgr(buffer.get_data(), size_wh, pixel_format), exposed, frame_id)
        finally:
            stream.push_buffer(buffer)


def _skipped(last_id: int | None, frame_id: int) -> int:
    """How many frames lie between these two."""
    return 0 if last_id is None else (frame_id - last_id - 1) % _LAST_SHORT_ID


def _check_range(key: str, value: float, bounds: tuple[float, float]) -> None:
    if not bounds[0] <= value <= bounds[1]:
        raise DataError("It takes source.{} from {:g} to {:g}".format(key, *bounds))
