"""What a replaced state folder knows that is newer than its backup, and must not be undone."""

import json
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from agent.inspection import changeover_log
from agent.learning import privacy_budget
from agent.learning.model_slots import live_folder
from agent.outputs import last_trigger
from agent.store.label_copies import LabelCopies
from aggregator.records import Records
from models.errors import ModelError
from models.folder import ModelFolder
from service.accounts import Accounts
from service.errors import ServiceError

_UNREADABLE = OSError, ServiceError, sqlite3.Error, ValueError
_MEMBER = Path("learning/member.json")
_BUDGET = Path("learning", privacy_budget.FILE)
BUDGET_UNKNOWN = _BUDGET.with_suffix(".damaged")
"""While this file exists, the station sends no update under differential privacy."""


def keep_labels(old: Path, restored: Path) -> None:
    """Copy over labels, their images and waiting verdicts. The station takes them in at start.

    The old database is not read, as its damage may be the reason for the restore.
    """
    copies = LabelCopies(old / "labels")
    names = ["overflow", *(f"golden/{path.name}" for path in old.glob("golden/*"))]
    for name in copies.names():
        if (copy := copies.read(name)) and copy[0].image:
            names += [f"labels/{name}", copy[0].image]
    for name in names:
        if (old / name).is_file() and not (restored / name).exists():
            (restored / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(old / name, restored / name)


def keep_plc_inputs(old: Path, restored: Path) -> None:
    """Keep the PLC's present product, lot and trigger, and never those of the backup's day.

    A PLC that writes only on a change would not correct them.
    """
    for name in (changeover_log.FILE, last_trigger.FILE):
        (restored / name).unlink(missing_ok=True)
        with suppress(OSError):
            shutil.copy2(old / name, restored / name)


def line_setup(state_dir: Path) -> tuple[str, str] | None:
    """The product and lot that a person last put on the line, or None if that is not known."""
    try:
        _, setup = _fields(state_dir / changeover_log.FILE)["changeovers"][-1]
        return setup["product"], setup["lot"]
    except (LookupError, TypeError, ValueError):
        return None


def keep_certificates(old: Path, restored: Path) -> None:
    """Copy over self-signed certificates that the backup lacks, since clients trust them."""
    for name in ("web", "opcua"):
        if (old / name).is_dir() and not (restored / name).exists():
            shutil.copytree(old / name, restored / name)


def keep_accounts(old: Path, restored: Path, scratch: Path) -> bool:
    """Repeat the changes to accounts since the backup, if the old folder has a record of them.

    False means that some account is known from the backup alone, and may have been removed since.
    """
    with closing(Accounts(restored)) as accounts:
        accounts.end_sessions()
        with suppress(*_UNREADABLE):
            _copy_database(old / "accounts.db", scratch)
            with closing(Accounts(scratch)) as newer:
                accounts.merge(newer)
                return accounts.all() == newer.all()
        return not accounts.all()


def withdrawn_since(old: Path, scratch: Path, release: int) -> tuple[str, ...]:
    """The withdrawn models in an aggregator's old records, if those go beyond `release`."""
    with suppress(*_UNREADABLE):
        _copy_database(old / "aggregator.db", scratch)
        with closing(Records(scratch)) as newer:
            for record in newer.releases(1):
                if record.message.sequence > release:
                    return record.message.withdrawn
    return ()


def _copy_database(path: Path, folder: Path) -> None:
    """Opening a database may change it, and the replaced state must stay as it was."""
    for file in path.parent.glob(f"{path.name}*"):
        shutil.copy2(file, folder)


class _History(NamedTuple):
    """Counts that only ever rise in one station's life."""

    models_turned_down: int
    last_round: int
    private_updates: int


def keep_learning(old: Path, restored: Path, has_budget: bool) -> None:
    """Keep the rollbacks, pins, rounds and privacy spending that came after the backup.

    The old folder may be that of a fresh install, which knows less than the backup. Then what
    was spent since is unknown, and a station that `has_budget` stops spending.
    """
    then, now = _spent(restored), _spent(old)
    same_station = bool(now) or _lineup(old).get("live") == _lineup(restored).get("live")
    if _is_ahead(old, restored) and _has_sound_model(old):
        shutil.rmtree(restored / "learning", ignore_errors=True)
        shutil.copytree(old / "learning", restored / "learning")
        same_station = True
    spending_is_known = same_station and now is not None and len(now) >= len(then or ())
    (restored / "learning").mkdir(exist_ok=True)
    _keep_confirmed_sums(old, restored)
    if now and spending_is_known:
        shutil.copy2(old / _BUDGET, restored / _BUDGET)
    if (old / BUDGET_UNKNOWN).exists() or (has_budget and not spending_is_known):
        (restored / BUDGET_UNKNOWN).touch()


def _keep_confirmed_sums(old: Path, restored: Path) -> None:
    """Keep the record of the secure sums that the site has confirmed.

    A site that forgot one could be led to confirm it again with other members, and the difference
    between the two sums would reveal a peer's update.
    """
    present = _fields(old / _MEMBER)
    if sums := present.get("confirmed_sums"):
        member = _fields(restored / _MEMBER) or {
            "aggregator_key": present.get("aggregator_key", "")
        }
        member["confirmed_sums"] = member.get("confirmed_sums", {}) | sums
        (restored / _MEMBER).write_text(json.dumps(member))


def _is_ahead(old: Path, restored: Path) -> bool:
    """Whether the old folder went on from the backup in a way that must not be undone."""
    now, then = _history(old), _history(restored)
    if any(later < earlier for later, earlier in zip(now, then, strict=True)):
        return False
    present, backed_up = _lineup(old), _lineup(restored)
    withdrawn = (backed_up.get("live") or {}).get("id") in present.get("withdrawn", ())
    return now != then or bool((present.get("pinned") or withdrawn) and not backed_up.get("pinned"))


def _history(state_dir: Path) -> _History:
    return _History(
        _lineup(state_dir).get("resets", 0),
        _fields(state_dir / _MEMBER).get("reached", [0])[0],
        len(_spent(state_dir) or ()),
    )


def _has_sound_model(state_dir: Path) -> bool:
    try:
        ModelFolder.open(live_folder(state_dir, first=state_dir))
    except ModelError:
        return False
    return True


def _lineup(state_dir: Path) -> dict[str, Any]:
    return _fields(state_dir / "learning/lineup.json")


def _spent(state_dir: Path) -> list[float] | None:
    """The noise multiplier of each private update so far, or None if that record is damaged."""
    path = state_dir / _BUDGET
    return _fields(path).get("noise_multipliers") if path.exists() else []


def _fields(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
