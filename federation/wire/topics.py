"""Topic names. A site writes only under `up/<site>/` and reads only under `down/<site>/`."""

import re
from dataclasses import dataclass
from typing import Literal

from federation.errors import FederationError

AGGREGATOR = "aggregator"
"""The aggregator's client id and user name, which no site may take."""
SITE_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")

Direction = Literal["up", "down"]


def is_site_name(name: str) -> bool:
    return name != AGGREGATOR and SITE_NAME.fullmatch(name) is not None


def check_site_name(name: str) -> None:
    if not is_site_name(name):
        raise FederationError(
            f"{name!r} cannot name a site: use up to 40 lower-case letters, digits, - and _, "
            f"and not {AGGREGATOR!r}"
        )


@dataclass(frozen=True)
class Topics:
    prefix: str = "fedaoi"

    def of(self, direction: Direction, site: str, kind: str) -> str:
        """Build a topic. Site and kind may be wildcards, or an ACL's `%u`."""
        return f"{self.prefix}/{direction}/{site}/{kind}"

    def split(self, topic: str) -> tuple[str, str]:
        """The site and the kind of message."""
        parts = topic.removeprefix(f"{self.prefix}/").split("/")
        if len(parts) != 3:
            raise FederationError(f"{topic[:200]!r} is not a topic of this protocol")
        return parts[1], parts[2]
