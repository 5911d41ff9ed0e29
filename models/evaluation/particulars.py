"""What heads a qualification's report, so that it can be signed and filed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Particulars:
    """The report shows an empty one of the first six as not given."""

    product: str
    revision: str = ""
    lots: tuple[str, ...] = ()
    station: str = ""
    camera: str = ""
    author: str = ""
    recipe_version: int = 0
    """At a station, the version of the product's settings."""
    classifier: str = ""
    """At a station, the id of its own classifier."""
