"""A model that a person leaves in the state folder, for a station that learns alone to judge."""

import tempfile
from pathlib import Path

from federation.errors import FederationError
from fileio.atomic import commit_file
from models.folder import ModelFolder
from models.networks.architectures import architecture_named
from service.ownership import require_owner

OFFERED = "offered"


def leave_offer(model: ModelFolder, learning_folder: Path) -> None:
    """Leave a copy of a model for the station, in one step so that it never sees half."""
    architecture_named(model.manifest.architecture)
    if not learning_folder.is_dir():
        raise FederationError(f"no station has run in {learning_folder.parent} yet")
    require_owner(learning_folder.parent)
    if (learning_folder / OFFERED).exists():
        raise FederationError("the station has yet to judge the last offer; is it running?")
    with tempfile.TemporaryDirectory(prefix=".offer-", dir=learning_folder) as scratch:
        commit_file(model.copy_to(Path(scratch) / OFFERED), learning_folder / OFFERED)
