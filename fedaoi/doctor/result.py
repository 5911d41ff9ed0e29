"""What one check found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class CheckResult:
    """One line of the doctor's report."""

    check: str
    state: Literal["ok", "warning", "failed"]
    found: str
    remedy: str = ""
