"""Puts a backup in the place of a state folder, which is kept beside it."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from agent.config import AgentConfig
from agent.store import Store
from aggregator.records import Records
from aggregator.state import CatchUp
from fedaoi.backup import salvage
from fedaoi.backup.archive import BackupManifest, reading
from fedaoi.backup.scratch import scratch_folder
from fedaoi.services import ServiceConfig, name_of, service_of
from fileio.atomic import commit_file, sync
from service.accounts import Accounts
from service.errors import ServiceError
from service.lifecycle import LOCK, is_running, lock_state_dir


@dataclass(frozen=True)
class Restored:
    """What a restore did."""

    manifest: BackupManifest
    replaced: Path | None
    """Where the earlier state now lies, if there was any."""
    to_check: list[str]
    """What may have changed since the backup, where the earlier state could not tell."""


def restore(config: ServiceConfig, backup: Path) -> Restored:
    """Replace a stopped service's state folder, or raise `ServiceError` and change nothing."""
    state_dir = config.state_dir.resolve()
    with reading(backup) as archive, ExitStack() as stack:
        manifest = archive.manifest
        if (manifest.service, manifest.name) != (service_of(config), name_of(config)):
            raise ServiceError(
                f"{backup}: is a backup of {manifest.name}, and the config is {name_of(config)}'s"
            )
        if is_running(state_dir):
            raise ServiceError(f"{state_dir}: its service is running. Stop it, then restore")
        if state_dir.is_mount():
            raise ServiceError(f"{state_dir}: is a mount point. Mount that disk one folder higher")
        state_dir.parent.mkdir(parents=True, exist_ok=True)
        if archive.size > shutil.disk_usage(state_dir.parent).free:
            raise ServiceError(f"{state_dir.parent}: needs {archive.size / 1e6:,.0f} MB free")
        if state_dir.exists():
            stack.enter_context(lock_state_dir(state_dir))
        scratch = stack.enter_context(scratch_folder(state_dir.parent, "restore"))
        draft = scratch / "state"
        draft.mkdir(0o750)
        archive.extract(draft)
        try:
            _prepare(config, draft)
        except ServiceError as error:
            raise ServiceError(str(error).replace(str(draft), str(backup))) from None
        to_check = list(_keep_what_is_newer(config, state_dir, draft, scratch))
        stack.enter_context(lock_state_dir(draft))
        return Restored(manifest, _swap(draft, state_dir), to_check)


def _prepare(config: ServiceConfig, draft: Path) -> None:
    """Opening the databases migrates them, and refuses those of a newer fedaoi."""
    Accounts(draft).close()
    if isinstance(config, AgentConfig):
        Store(draft).close()
        return
    with closing(Records(draft)) as records:
        state, rounds = records.state(), records.rounds(1)
        if state is None:
            return
        state.catch_up = CatchUp(
            release=max(records.releases(1)[0].message.sequence, state.lost_release),
            round=max([state.lost_round, *(record.number for record in rounds)]),
        )
        for record in rounds:
            if record.phase != "ended":
                record.end("abandoned", "the aggregator was restored from a backup")
                record.ended = record.opened
        records.save(state, *rounds)


def _keep_what_is_newer(
    config: ServiceConfig, old: Path, draft: Path, scratch: Path
) -> Iterator[str]:
    """Carry over from the old state what a restore must not undo. Yields what to check by hand."""
    salvage.keep_certificates(old, draft)
    if not salvage.keep_accounts(old, draft, scratch):
        yield "An account that was removed after the backup may be back. See `fedaoi users list`."
    if isinstance(config, AgentConfig):
        salvage.keep_labels(old, draft)
        if salvage.line_setup(old) != salvage.line_setup(draft):
            yield "The product and lot on Line are the backup's. Check them before the line runs."
        salvage.keep_plc_inputs(old, draft)
        salvage.keep_learning(old, draft, has_budget=bool(config.learning.privacy.epsilon))
        if (draft / salvage.BUDGET_UNKNOWN).exists():
            yield (
                "What is left of the privacy budget is not known, so the station will send no "
                f"updates until {old / salvage.BUDGET_UNKNOWN} is removed. See docs/maintenance.md."
            )
        return
    with closing(Records(draft)) as records:
        if (state := records.state()) and state.catch_up:
            state.lost_withdrawn += salvage.withdrawn_since(old, scratch, state.catch_up.release)
            records.save(state)


def _swap(draft: Path, state_dir: Path) -> Path | None:
    replaced = None
    owner = state_dir.stat() if state_dir.exists() and os.geteuid() == 0 else None
    for path in (*draft.rglob("*"), draft):
        if owner:
            os.chown(path, owner.st_uid, owner.st_gid)
        sync(path)
    if state_dir.exists() and any(path.name != LOCK for path in state_dir.iterdir()):
        names = (state_dir.with_name(f"{state_dir.name}.replaced-{n}") for n in itertools.count(1))
        replaced = state_dir.rename(next(name for name in names if not name.exists()))
    else:
        (state_dir / LOCK).unlink(missing_ok=True)
    commit_file(draft, state_dir)
    return replaced
