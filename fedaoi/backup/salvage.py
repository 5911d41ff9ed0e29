"""What a station's replaced state folder knows that is newer than its backup."""

import shutil
from pathlib import Path

from agent.store.label_copies import LabelCopies


def salvage(old: Path, restored: Path) -> None:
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
