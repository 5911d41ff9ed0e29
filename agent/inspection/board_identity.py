"""What a picture says about which board it shows: a serial, a file name, both or neither."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from agent.capture.source import Capture
from agent.store.products import Product

_TIMESTAMP = re.compile(
    r"(?<!\d)20\d\d\D?[01]\d\D?[0-3]\d\D?[0-2]\d\D?[0-5]\d\D?[0-5]\d(?:[-_.,]?\d{3,6})?(?!\d)"
)


@dataclass(frozen=True)
class BoardIdentity:
    """What tells one board's pictures from another's. Either part may be empty."""

    serial: str = ""
    name: str = ""
    """The rest of a file name that states its view, such as `sn5` of `SN5_bottom.jpg`."""

    @classmethod
    def of(cls, capture: Capture, serial: str, views: Sequence[Product]) -> "BoardIdentity":
        """The identity of a picture of a product with these views.

        A date and time in the file name is left out, as each view has its own. Where the view is
        the whole name, as in `SN5/bottom.jpg`, the folder names the board.
        """
        *_, folder, stem = "", "", *(words(_TIMESTAMP.sub(" ", p)) for p in path_parts(capture))
        stated = [words(view.view) for view in views if words(view.view) in stem]
        if not stated:
            return cls(serial)
        # Only the serial names the board, as the rest of the name may differ between views.
        if serial and words(serial) in stem:
            return cls(serial, words(serial).strip())
        view = max(stated, key=len)
        return cls(serial, stem.replace(view, " ", 1).strip() or folder.replace(view, " ").strip())

    def matches(self, other: "BoardIdentity") -> bool | None:
        """Whether both are of one board, or None where that cannot be told. Serials count first."""
        if self.serial and other.serial:
            return self.serial == other.serial
        if self.name and other.name:
            return self.name == other.name
        return True if self._texts() & other._texts() else None

    def contradicts(self, other: "BoardIdentity") -> bool:
        """Whether the serials or the names differ. Equal serials may be stale, so both count."""
        pairs = (self.serial, other.serial), (self.name, other.name)
        return any(ours and theirs and ours != theirs for ours, theirs in pairs)

    def __bool__(self) -> bool:
        return bool(self.serial or self.name)

    def __or__(self, other: "BoardIdentity") -> "BoardIdentity":
        return BoardIdentity(self.serial or other.serial, self.name or other.name)

    def _texts(self) -> set[str]:
        return {words(self.serial).strip(), self.name} - {""}


def path_parts(capture: Capture) -> list[str]:
    """A file's folders and then its name without the suffix. A camera's frame has none."""
    path = PurePosixPath(capture.name)
    return [*path.parent.parts, path.stem] if capture.file or capture.data else []


def words(text: str) -> str:
    """The text's words in lower case, with a space around each, so that `in` finds whole words."""
    return " ".join(["", *re.findall(r"[^\W_]+", text.lower()), ""])
