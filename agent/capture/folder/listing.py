"""Finds new and changed pictures in a folder, without looking at every old one each time."""

import logging
import math
import os
import stat
import time
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import LRUCache, TTLCache

from boards.picture_files import (
    holds_picture,
    is_picture_name,
    is_raw_name,
    is_raw_twin,
    is_system_name,
)

log = logging.getLogger(__name__)

_RECENT = 64
_SWEEP_SECONDS = 0.01
ODD_NAME_SECONDS = 20.0
"""How long a file that is not named like a picture is left alone. Writers give such names to files
that they rename when done, and those must not be inspected twice. A RAW file waits as long, for the
picture that a camera writes beside it."""
_GONE_KEPT, _GONE_SECONDS = 10_000, 600
_KINDS_LOGGED = 50
_NO_PICTURE = "%r is no picture. It and files like it are not inspected"
_MISNAMED = "%r lacks a picture's suffix. It and files like it are inspected late, with no signal"
_RAW = "%r is a RAW file. Such files get an error only if no picture has the same name"
_RELIST_COSTS = 20
"""A share may hide a change in a folder's time, so it is listed anyway, for 5% of the time."""


@dataclass(frozen=True)
class Sighting:
    """A picture that is new, or differs from when it was last seen."""

    name: str
    """Its path below the watched folder."""
    stamp: str
    modified: float
    """By the writer's clock, in seconds since 1970."""
    absent_at: float
    """When the folder was last listed without this file, which bounds the file's age. It is by
    `time.monotonic`, and minus infinity if there was no such listing."""
    changed: float = 0.0
    """When it was put there, by the file system's clock. A copy does not keep this time."""


@dataclass
class _Folder:
    listed_at: float
    names: set[str] = field(default_factory=set)
    modified_ns: int = 0
    relist_at: float = 0.0


def stamp_of(status: os.stat_result) -> str:
    """What tells that a file has changed."""
    return f"{status.st_size}@{status.st_mtime_ns}"


class FolderListing:
    """Lists a folder in scans: its top, what changed lately, and a slice of all the rest.

    Paths are plain strings here, as `Path` objects would cost more than the system calls.
    """

    def __init__(self, root: str) -> None:
        self.faults: list[OSError] = []
        """Of the last scan. What could not be looked at is taken to be still there."""
        self.progress_at = time.monotonic()
        self._root = root
        self._folders = {"": _Folder(-math.inf)}
        self._files: dict[str, tuple[str, float]] = {}
        """Each picture's stamp, and when that was last checked."""
        self._odd_names: dict[str, float] = {}
        """When each file that is not named like a picture was first seen, the oldest first."""
        self._gone: MutableMapping[str, None] = TTLCache(_GONE_KEPT, _GONE_SECONDS)
        """Pictures that were deleted lately, whose RAW twins may be still to come."""
        self._logged_kinds: set[tuple[str, bool]] = set()
        self._recent_folders: LRUCache[str, None] = LRUCache(_RECENT)
        self._recent_files: LRUCache[str, None] = LRUCache(_RECENT)
        self._sweeps: list[Iterator[str]] = [iter(()), iter(())]
        self._unreadable: set[str] = set()
        self._found: list[Sighting] = []
        self._blind_until = -math.inf

    def __contains__(self, name: object) -> bool:
        return name in self._files or name in self._odd_names

    def __len__(self) -> int:
        return len(self._files)

    def scan(self) -> list[Sighting]:
        """What is new since the last scan, oldest first."""
        self.faults, self._found = [], []
        self._blind_until = min(self._blind_until, time.monotonic())
        retried, self._unreadable = self._unreadable, set()
        self._look_at("")
        if "" in self._unreadable:
            # While the folder cannot be read, nothing bounds when its new files arrived.
            self._unreadable |= retried
            self._blind_until = math.inf
            return []
        for name in dict.fromkeys([*self._recent_folders, *self._recent_files, *retried]):
            self._look_at(name)
        for index, known in enumerate((self._folders.keys(), self._files.keys())):
            deadline, left = time.monotonic() + _SWEEP_SECONDS, len(known)
            while left and time.monotonic() < deadline:
                if (swept := next(self._sweeps[index], None)) is None:
                    self._sweeps[index], left = iter(list(known)), min(left, len(known))
                    continue
                self._look_at(swept)
                left -= 1
        self._look_into_odd_names()
        found = {sighting.name: sighting for sighting in self._found}
        for name in [name for name in found if found[name].absent_at > -math.inf][-_RECENT:]:
            self._note_activity(name)
        return sorted(found.values(), key=lambda sighting: (sighting.modified, sighting.name))

    def is_raw_twin(self, name: str) -> bool:
        """Whether this is the RAW file of a picture that is in the folder, or lately was."""
        return is_raw_twin(name, self._files, self._gone)

    def forget(self, name: str) -> None:
        """Forget a deleted file, so that the next of its name is new even with the same stamp."""
        self._drop(name)
        if folder := self._folders.get(name.rpartition("/")[0]):
            folder.relist_at = 0.0

    def _look_into_odd_names(self) -> None:
        """Take the pictures among them as backlog, and log each other kind of file once."""
        began = time.monotonic()
        while self._odd_names and time.monotonic() < began + _SWEEP_SECONDS:
            name, since = next(iter(self._odd_names.items()))
            if began - since < ODD_NAME_SECONDS:
                return
            del self._odd_names[name]
            path = Path(self._root, name)
            if is_picture := is_raw_name(name) or holds_picture(path):
                self._files[name] = "", -math.inf
                self._update(name, -math.inf)
            kind = path.suffix.lower(), is_picture
            if kind not in self._logged_kinds and len(self._logged_kinds) < _KINDS_LOGGED:
                self._logged_kinds.add(kind)
                text = _MISNAMED if is_picture else _NO_PICTURE
                log.warning(_RAW if is_raw_name(name) else text, name)

    def _note_activity(self, name: str) -> None:
        self._recent_files[name] = None
        while name := name.rpartition("/")[0]:
            self._recent_folders[name] = None

    def _look_at(self, name: str) -> None:
        folder, _, own_name = name.rpartition("/")
        parent = self._folders.get(folder)
        if parent is None or (name and own_name not in parent.names):
            return  # it was deleted after the sweep began
        self._update(name, parent.listed_at)

    def _update(self, name: str, absent_at: float) -> None:
        """`absent_at` is for a name that is not known yet."""
        self.progress_at = now = time.monotonic()
        path = f"{self._root}/{name}"
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                self._list(name, status.st_mtime_ns, absent_at)
                return
            if name not in self._files and (is_raw_name(name) or not is_picture_name(name)):
                self._odd_names.setdefault(name, now)
                return
            if stat.S_ISLNK(status.st_mode):
                status = os.stat(path)  # noqa: PTH116
        except OSError as error:
            if name and isinstance(error, FileNotFoundError):
                self._drop(name)
            else:
                self.faults.append(error)
                self._unreadable.add(name)
            return
        if stat.S_ISREG(status.st_mode):
            before, checked_at = self._files.get(name, ("", absent_at))
            self._files[name] = (stamp := stamp_of(status)), now
            if stamp != before:
                absent_at = checked_at if checked_at >= self._blind_until else -math.inf
                self._found.append(
                    Sighting(name, stamp, status.st_mtime, absent_at, status.st_ctime)
                )

    def _list(self, name: str, modified_ns: int, absent_at: float) -> None:
        if name not in self._folders:
            self._folders[name] = _Folder(absent_at)
            if absent_at > -math.inf:
                self._recent_folders[name] = None
        folder, began = self._folders[name], time.monotonic()
        if modified_ns == folder.modified_ns and began < folder.relist_at:
            return
        names = set(os.listdir(f"{self._root}/{name}"))  # noqa: PTH208
        new, gone = names - folder.names, folder.names - names
        folder.relist_at = began + _RELIST_COSTS * (time.monotonic() - began)
        folder.names, folder.modified_ns, prefix = names, modified_ns, name and f"{name}/"
        for entry in gone:
            self._drop(prefix + entry)
        for entry in new:
            if not is_system_name(entry):
                self._update(prefix + entry, folder.listed_at)
        folder.listed_at = began

    def _drop(self, name: str) -> None:
        parent, _, own_name = name.rpartition("/")
        if parent in self._folders:
            self._folders[parent].names.discard(own_name)
        if self._files.pop(name, None):
            self._gone[name] = None
        self._odd_names.pop(name, None)
        self._recent_files.pop(name, None)
        if folder := self._folders.pop(name, None):
            self._recent_folders.pop(name, None)
            for entry in folder.names:
                self._drop(f"{name}/{entry}")
