"""Unpacking a zip within limits, into a folder that nothing in it can leave."""

import atexit
import lzma
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from boards.errors import DataError
from boards.formats import limits

_ENCRYPTED = 0x1
_UTF8_NAMES = 0x800
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    ValueError,
)


def scratch_folder() -> Path:
    """A folder that lasts as long as this process, because samples point at files in it."""
    folder = tempfile.mkdtemp(prefix="fedaoi-data-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def unpack(path: Path, wanted: Callable[[str], bool]) -> Path:
    """Unpack the `wanted` members of a zip into a scratch folder, and return that."""
    folder = scratch_folder()
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, archive.infolist(), shutil.disk_usage(folder).free)
            members = [(_safe_name(path, info), info) for info in archive.infolist()]
            for name, info in members:
                if not name.endswith("/") and wanted(name):
                    target = folder / name
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with archive.open(info) as source, target.open("xb") as copy:
                        shutil.copyfileobj(source, copy)
    except FileExistsError as error:
        name = str(Path(error.filename).relative_to(folder))
        raise DataError(f"{path}: the zip holds {name!r} twice") from None
    except OSError as error:
        raise DataError(f"{path}: cannot unpack the zip: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise DataError(f"{path}: the zip is damaged or of an unknown kind: {error}") from None
    return folder


def _check_size(path: Path, members: list[zipfile.ZipInfo], free_bytes: int) -> None:
    """Stated sizes can be trusted: zipfile stops reading a member at its stated size."""
    size = sum(info.file_size for info in members)
    if len(members) > limits.FILES:
        cause = f"holds more than the limit of {limits.FILES:,} files"
    elif size > limits.ZIP_BYTES:
        cause = f"unpacks to {size:,} bytes, over the limit of {limits.ZIP_BYTES:,}"
    elif size > max(limits.ZIP_RATIO_FROM_BYTES, limits.ZIP_RATIO * path.stat().st_size):
        cause = f"unpacks to {size:,} bytes, over the limit of {limits.ZIP_RATIO} times its size"
    elif size > free_bytes:
        cause = f"unpacks to {size:,} bytes, and {tempfile.gettempdir()} has {free_bytes:,} free"
    elif any(info.flag_bits & _ENCRYPTED for info in members):
        cause = "has a password"
    else:
        return
    raise DataError(f"{path}: the zip {cause}; if you trust it, unpack it and name the folder")


def _safe_name(path: Path, info: zipfile.ZipInfo) -> str:
    name = info.filename.replace("\\", "/")
    if not info.flag_bits & _UTF8_NAMES:
        name = _respelled(name)
    if re.match(r"/|[A-Za-z]:", name) or ".." in name.split("/"):
        raise DataError(f"{path}: the zip's entry {name!r} points outside its folder")
    if stat.S_ISLNK(info.external_attr >> 16):
        raise DataError(f"{path}: the zip's entry {name!r} is a link, which could point outside")
    if name.count("/") > limits.FOLDER_DEPTH:
        raise DataError(f"{path}: folders nest deeper than the limit of {limits.FOLDER_DEPTH}")
    return name


def _respelled(name: str) -> str:
    """Many archivers write UTF-8 names without saying so."""
    try:
        return name.encode("cp437").decode("utf-8")
    except UnicodeError:
        return name
