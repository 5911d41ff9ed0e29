"""Checking that a command runs as the user who owns a service's state folder."""

import os
from pathlib import Path

from service.errors import ServiceError


def require_owner(state_dir: Path) -> None:
    """Raise `ServiceError` if the folder exists and belongs to another user."""
    if state_dir.exists() and state_dir.stat().st_uid != os.geteuid():
        try:
            owner = state_dir.owner()
        except KeyError:  # a container's or another machine's user
            owner = f"user {state_dir.stat().st_uid}"
        raise ServiceError(
            f"{state_dir} belongs to {owner}; run this command as that user, "
            "or it would leave files that the service cannot use"
        )
