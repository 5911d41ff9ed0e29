"""Camera drivers, by the `source.kind` that selects each."""

from pkgutil import resolve_name

from agent.capture.drivers.base import CameraDriver

# Named rather than imported, so that only a station with that camera needs its library.
DRIVERS = {
    "usb": "agent.capture.drivers.usb:UsbDriver",
    "stream": "agent.capture.drivers.stream:StreamDriver",
    "genicam": "agent.capture.drivers.genicam:GenicamDriver",
    "video": "agent.capture.drivers.video:VideoDriver",
}


def driver_class(kind: str) -> type[CameraDriver]:
    """The driver that is registered for a kind of camera."""
    driver: type[CameraDriver] = resolve_name(DRIVERS[kind])
    return driver
