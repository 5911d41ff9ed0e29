"""Whether the weights that teaching needs are where the station looks for them."""

import os
import sqlite3
from pathlib import Path

from agent.config import AgentConfig
from fedaoi.backbone import INSTALLED_FOLDER, require_whole
from fedaoi.backup import databases
from fedaoi.doctor.permissions import ServiceUser
from fedaoi.doctor.result import CheckResult
from fedaoi.services import CONFIG_HOME, database_of
from models.backbone.weights import BACKBONE, FOLDER_VARIABLE, find_backbone
from models.errors import ModelError
from service.errors import ServiceError


def check_station_backbone(path: Path, config: AgentConfig, user: ServiceUser) -> CheckResult:
    """Check for the weights where the station whose config is at `path` would look.

    An installed station looks in the folder that its systemd unit names.
    """
    is_installed = path.resolve().is_relative_to("/" / CONFIG_HOME)
    folder = config.inspection.backbone or (INSTALLED_FOLDER if is_installed else None)
    return check_backbone(folder, _taught_products(database_of(config)), user)


def check_backbone(
    folder: Path | None = None, needed_by: tuple[str, ...] = (), user: ServiceUser | None = None
) -> CheckResult:
    """Check for the backbone's weights. Their lack is a failure only if a product is taught."""
    named = folder or os.environ.get(FOLDER_VARIABLE)
    command = f"fedaoi backbone --out {named}" if named else "fedaoi backbone"
    command = f"`sudo {command}`" if folder == INSTALLED_FOLDER else f"`{command}`"
    try:
        weights = find_backbone(folder)
    except (ModelError, OSError):
        if needed_by:
            found = f"{BACKBONE} is missing, so {', '.join(needed_by)} cannot be taught"
            return CheckResult("backbone", "failed", found, f"Run {command}.")
        found = f"Not here, and only teaching from good boards needs it: {command} gets it"
        return CheckResult("backbone", "ok", found)
    remedy = f"Delete it, and run {command}."
    try:
        if user and not user.may(os.R_OK, weights):
            remedy = "Let everybody read it, and the folders above it."
            raise ModelError(f"{user.name} cannot read {weights}")
        require_whole(weights)
    except ModelError as error:
        return CheckResult("backbone", "failed" if needed_by else "warning", str(error), remedy)
    return CheckResult("backbone", "ok", f"{BACKBONE} is in {weights.parent}")


def _taught_products(database: Path) -> tuple[str, ...]:
    """The products that are taught from good boards, or None if the database cannot tell."""
    if not os.access(database, os.W_OK):
        return ()
    try:
        with databases.opened(database) as connection:
            rows = connection.execute("SELECT name FROM products WHERE from_good_boards")
            return tuple(name for (name,) in rows)
    except (ServiceError, sqlite3.Error):
        return ()
