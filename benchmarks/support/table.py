"""Figures as the lines of a Markdown table."""

from collections.abc import Sequence
from statistics import median


def print_header(*titles: str) -> None:
    """Start a table."""
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: str) -> None:
    """Print one line at once, since the next may take a minute."""
    print("|", " | ".join(cells), "|", flush=True)


def median_and_range(values: Sequence[float], unit: str = "", digits: int = 0) -> str:
    """Such as "31 ms (29 to 35)"."""
    middle, least, most = (f"{pick(values):,.{digits}f}" for pick in (median, min, max))
    return f"{middle} {unit}".strip() + (f" ({least} to {most})" if len(values) > 1 else "")
