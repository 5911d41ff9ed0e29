"""What the service's user may open, which is not what root may."""

import os
import pwd
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from fedaoi.doctor.result import CheckResult
from fedaoi.provision.placing import CREDENTIALS
from fedaoi.services import ServiceConfig


class ServiceUser:
    """The service's user: under sudo the state folder's owner, or else whoever runs this."""

    def __init__(self, state_dir: Path) -> None:
        as_owner = os.geteuid() == 0 and state_dir.exists()
        self._id = state_dir.stat().st_uid if as_owner else os.geteuid()
        try:
            account = pwd.getpwuid(self._id)
            self.name = account.pw_name
            self._groups = os.getgrouplist(account.pw_name, account.pw_gid)
        except KeyError:
            self.name, self._groups = str(self._id), [self._id]

    def may(self, mode: int, path: Path) -> bool:
        """Whether the service's user has this `os.access` mode on the path."""
        if self._id == os.geteuid():
            return os.access(path, mode)
        group, groups = os.getegid(), os.getgroups()
        try:
            os.setgroups(self._groups)
            os.setegid(self._groups[0])
            os.seteuid(self._id)
            return os.access(path, mode, effective_ids=True)
        finally:
            os.seteuid(0)
            os.setegid(group)
            os.setgroups(groups)


def check_permissions(file: Path, config: ServiceConfig, user: ServiceUser) -> CheckResult:
    """Whether the service's user can read its config and every file named in it."""
    loaded_by_systemd = {file.absolute().parent / name for name in CREDENTIALS}
    for path in (file, *_paths(config)):
        if path not in loaded_by_systemd and os.path.lexists(path) and not user.may(os.R_OK, path):
            remedy = f"Give the group {user.name} read access to it, and to the folders above it."
            return CheckResult("permissions", "failed", f"{user.name} cannot read {path}", remedy)
    return CheckResult(
        "permissions", "ok", f"{user.name} can read the config and the files it names"
    )


def _paths(section: BaseModel) -> Iterator[Path]:
    for _, value in section:
        if isinstance(value, Path):
            yield value
        elif isinstance(value, BaseModel):
            yield from _paths(value)
