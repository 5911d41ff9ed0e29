"""The rule for appending a class, in a federation or at a station on its own."""

import re
from collections.abc import Collection, Sequence

from federation.errors import FederationError
from federation.wire.messages import MAX_CLASSES


def check_new_class(name: str, taken: Sequence[str], reserved: Collection[str] = ()) -> None:
    """Raise FederationError unless `name` may be appended to the classes that are `taken`."""
    if not re.fullmatch(r"\w{1,60}", name):
        raise FederationError(
            f"{name[:80]!r} cannot name a class: use 1 to 60 letters, digits or _"
        )
    if name in taken:
        raise FederationError(f"there is already a class called {name}")
    if name in reserved:
        raise FederationError(f"{name} is kept for faults that have no class; choose another name")
    if len(taken) >= MAX_CLASSES:
        raise FederationError(f"a model can have at most {MAX_CLASSES} classes")
