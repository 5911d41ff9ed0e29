"""The picture formats that are read, and those that are only named."""

from fileio.text import media_type

SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg", ".mpo"),
    "PNG": (".png", ".apng"),
    "BMP": (".bmp", ".dib"),
    "TIFF": (".tif", ".tiff"),
    "WEBP": (".webp",),
    "AVIF": (".avif",),
    "JPEG2000": (".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
    "PPM": (".pnm", ".ppm", ".pgm", ".pbm"),
    "GIF": (".gif",),
    "PCX": (".pcx",),
    "TGA": (".tga",),
}
"""By Pillow's name for each format that is read. A file's content decides which it is."""
IMAGE_SUFFIXES = frozenset(suffix for suffixes in SUFFIXES.values() for suffix in suffixes)
CAMERA_RAW = (".raw", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf", ".pef")
UNREAD_PICTURES = {
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIF"),
    **dict.fromkeys((".jxr", ".wdp"), "JPEG XR"),
    **dict.fromkeys(CAMERA_RAW, "camera raw"),
    ".jxl": "JPEG XL",
    ".psd": "Photoshop",
    ".exr": "OpenEXR",
    ".qoi": "QOI",
}
"""Among boards these get an error, so that none is overlooked."""

_READ_TYPES = {f"image/{name.lower()}" for name in SUFFIXES}


def unread_format(title: str) -> str:
    """The words for a picture whose format is not read."""
    return f"a picture in the {title} format, which is not read; save it as PNG or JPEG"


def why_not_opened(suffix: str, start: bytes) -> str:
    """Why Pillow could not identify a file, as far as its name and first bytes tell."""
    kind = media_type(start)
    if kind not in _READ_TYPES:
        if suffix in UNREAD_PICTURES:
            return unread_format(UNREAD_PICTURES[suffix])
        if kind.startswith("image/"):
            return unread_format(kind.removeprefix("image/").upper())
        if not kind.startswith(("text/", "application/octet-stream")):
            return f"not a picture, but {kind}"
    return "not a whole picture in a format that is read, such as JPEG, PNG, BMP or TIFF"
