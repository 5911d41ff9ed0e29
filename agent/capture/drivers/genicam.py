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
from agent.capture.drivers.frame_ids import latest_id, missing_frames
from agent.capture.drivers.pixel_formats import is_supported, to_bgr
from boards.errors import DataError

HOW_TO_INSTALL = "Run scripts/install again with --with genicam"

_BUFFERS = 6
_IDLE_SECONDS = 1.0
"""The camera is fired, or asked whether we still control it, this often while no frame comes."""
_FRAME_SECONDS = 1.5
_CONTROL_PRIVILEGE, _STREAM_PORT = 0x0A00, 0x0D00
"""Registers that every GigE Vision camera has."""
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
    """Reads a GenICam camera.

    With `trigger = "request"` and no line, each frame is one that this driver fired itself.
    """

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
        fired = self.settings.trigger == "request" and not self.settings.trigger_line
        read = self._fired if fired else self._awaited
        with _as_data_error(), self._streaming() as (camera, stream, pixel_format):
            try:
                with _as_data_error():
                    yield from read(camera, stream, pixel_format)
            except DataError:
                if self.settings.trigger == "line":
                    # Frame ids may begin again, so the pulses of this gap cannot be counted.
                    yield _lost("the connection was lost, so boards may have gone by")
                raise

    @contextmanager
    def _streaming(self) -> Iterator[tuple[Any, Any, str]]:
        camera = self._aravis.Camera.new(self._device_id())
        self._set_up(camera)
        if not is_supported(pixel_format := camera.get_pixel_format_as_string()):
            raise DataError(f"It sends {pixel_format}; set source.pixel_format")
        stream = camera.create_stream(None, None)
        if camera.is_gv_device():
            # Linux's usual socket buffer holds only a small part of a frame.
            stream.set_property("socket-buffer", self._aravis.GvStreamSocketBuffer.AUTO)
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
            _set_trigger(camera, settings.trigger_line or "Software")

    def _fired(self, camera: Any, stream: Any, pixel_format: str) -> Frames:
        """One frame is under way at a time, and must have the next id, so it is that trigger's."""
        last_id, limit = None, _FRAME_SECONDS + camera.get_exposure_time() / 1e6
        while True:
            fired_at = time.monotonic()
            camera.software_trigger()
            if (buffer := stream.timeout_pop_buffer(round(1e6 * limit))) is None:
                # The frame may still arrive, and would be taken for the next trigger's. Raising
                # opens a new stream, which drops it.
                raise DataError("It sent no frame for its trigger")
            frame = self._taken(stream, buffer, pixel_format, fired_at)
            if missing_frames(last_id, frame.frame_id):
                yield frame._replace(fault=f"frame {frame.frame_id} is not the one that was fired")
                return
            yield frame
            last_id = latest_id(last_id, frame.frame_id)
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
        exposure, heard_at = camera.get_exposure_time() / 1e6, time.monotonic()
        while True:
            if (buffer := stream.timeout_pop_buffer(round(1e6 * _IDLE_SECONDS))) is None:
                _check_control(camera, stream)
                if on_line:
                    yield None
                elif time.monotonic() - heard_at > STALE_SECONDS:
                    return
                continue
            heard_at, stamp = time.monotonic(), buffer.get_system_timestamp()
            age = max(0.0, time.time() - stamp / 1e9) if stamp else 0.0
            frame = self._taken(stream, buffer, pixel_format, heard_at - age - exposure)
            if on_line:
                yield from map(_lost, missing_frames(last_id, frame.frame_id))
            yield frame
            last_id = latest_id(last_id, frame.frame_id)

    def _taken(self, stream: Any, buffer: Any, pixel_format: str, exposed: float) -> TimedImage:
        try:
            frame_id = buffer.get_frame_id() or None
            if (status := buffer.get_status()) != self._aravis.BufferStatus.SUCCESS:
                name = f"frame {frame_id}" if frame_id else "a frame"
                fault = f"{name} lost packets on its way ({status.value_nick})"
                return TimedImage(_NO_PICTURE, exposed, frame_id, fault)
            size_wh = buffer.get_image_width(), buffer.get_image_height()
            return TimedImage(to_bgr(buffer.get_data(), size_wh, pixel_format), exposed, frame_id)
        finally:
            # Only a frame's first packet sets these, so one that loses it would inherit them.
            buffer.set_frame_id(0)
            buffer.set_system_timestamp(0)
            stream.push_buffer(buffer)


@contextmanager
def _as_data_error() -> Iterator[None]:
    from gi.repository import GLib

    try:
        yield
    except GLib.Error as error:
        raise DataError(f"Aravis reports: {error.message}") from None


def _lost(fault: str) -> TimedImage:
    """Stands for a frame that never came. It is too old to answer any request."""
    return TimedImage(_NO_PICTURE, -math.inf, None, fault)


def _set_trigger(camera: Any, source: str) -> None:
    """Set the trigger's source, and keep the camera's edge, which Aravis makes the rising one."""
    if camera.is_feature_available("TriggerSelector"):
        # Aravis takes the first of these that the camera has, and each has an edge of its own.
        offered = camera.dup_available_triggers()
        for name in ("FrameStart", "FrameBurstStart", "AcquisitionStart"):
            if name in offered:
                camera.set_string("TriggerSelector", name)
                break
    has_edge = camera.is_feature_available("TriggerActivation")
    edge = camera.get_string("TriggerActivation") if has_edge else None
    camera.set_trigger(source)
    if edge and camera.is_enumeration_entry_available("TriggerActivation", edge):
        camera.set_string("TriggerActivation", edge)


def _check_control(camera: Any, stream: Any) -> None:
    """Raise if the camera is gone, or no longer sends its frames to this stream.

    A GigE camera that has restarted still answers reads, but has lost all that was set.
    """
    if not camera.is_gv_device():
        camera.get_payload()  # any read of a USB camera fails once it has restarted
        return
    device = camera.get_device()
    is_controlled = device.read_register(_CONTROL_PRIVILEGE) & 0b11
    port = device.read_register(_STREAM_PORT) & 0xFFFF
    if not is_controlled or port != stream.get_port():
        raise DataError("It has restarted, or another program has taken control of it")


def _check_range(key: str, value: float, bounds: tuple[float, float]) -> None:
    if not bounds[0] <= value <= bounds[1]:
        raise DataError("It takes source.{} from {:g} to {:g}".format(key, *bounds))
