"""Who takes part in a secure sum, who masks with whom, and what each of them signs.

Up to `DEGREE` + 1 sites all mask with each other, as in Bonawitz et al. (2017). More form the
Harary graph of Bell et al. (2020): a ring, with each site tied to its nearest. A site's place in it
follows from its name alone, so no retry draws another ring. The aggregator still chooses whom to
leave out, so safety rests on `short_of_neighbours`, which holds on any ring.
"""

from collections.abc import Collection, Iterable, Set
from functools import partial

from federation.privacy.primitives import digest
from federation.wire.secure_messages import Advert

DEGREE = 60
"""Enough that a sum is lost under once in 1,000 when a third of its sites drop out at random."""
MAX_THRESHOLD = 22
"""It need not be most of the neighbours, because the whole cohort agrees on who dropped out."""


class Cohort:
    """The sites of one sum, and who neighbours whom. `task` is that sum's `task_id`."""

    def __init__(self, task: bytes, names: Iterable[str]) -> None:
        self.names = sorted(set(names))
        self.id = digest("cohort", task, *self.names)
        self._ring = sorted(self.names, key=partial(digest, "ring"))
        self._places = {name: place for place, name in enumerate(self._ring)}
        self.quorum = 2 * len(self.names) // 3 + 1
        """So many must agree on who is in the sum. Any two quorums share over a third."""
        self.threshold = min(self.quorum, MAX_THRESHOLD)
        """So many shares give a secret back, and so many of each site's `holders` must remain."""

    def holders(self, site: str) -> list[str]:
        """The site and its neighbours, in the order of its shares."""
        count, reach = len(self._ring), DEGREE // 2
        if count <= DEGREE + 1:
            return self.names
        return [
            self._ring[(self._places[site] + step) % count] for step in range(-reach, reach + 1)
        ]

    def neighbours(self, site: str) -> list[str]:
        return [name for name in self.holders(site) if name != site]

    def short_of_neighbours(self, present: Set[str]) -> list[str]:
        """Those of `present` with fewer than `threshold` of their `holders` present.

        The masks that a site shares with dropouts are taken off, so only these hide its vector.
        """
        return sorted(
            site
            for site in present
            if sum(holder in present for holder in self.holders(site)) < self.threshold
        )

    def is_connected(self, survivors: Collection[str]) -> bool:
        """Whether masks link all these sites. Otherwise each group's own sum would show."""
        places = sorted(self._places[name] for name in survivors)
        ends = [*places[1:], places[0] + len(self._ring)]
        return sum(end - start > DEGREE // 2 for start, end in zip(places, ends, strict=True)) < 2

    def masked_with(self, sharers: Iterable[str]) -> bytes:
        """What a site signs with its masked vector: whose masks it took to be in play."""
        return digest("masked", self.id, *sorted(sharers))

    def sum_of(self, sharers: Iterable[str], survivors: Iterable[str]) -> bytes:
        """What a site signs to agree that these, and no others, are in the sum."""
        return digest("survivors", self.masked_with(sharers), *sorted(survivors))

    def pair(self, purpose: str, one: str, other: str) -> bytes:
        """What a key between two sites is derived for."""
        return digest(purpose, self.id, one, other)


def task_id(aggregator_key: bytes, request_json: str) -> bytes:
    """Covers the whole request, so that sites given different models cannot be summed."""
    return digest("task", aggregator_key, request_json)


def advertised(task: bytes, site: str, advert: Advert) -> bytes:
    """What a site signs to vouch for its keys."""
    keys = advert.mask_key, advert.sealing_key, advert.seed_hash
    return digest("advert", task, site, *keys, advert.min_sites)
