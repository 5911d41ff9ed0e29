"""The aggregator's side of one secure sum: it relays, and in the end learns the sum alone."""

from collections.abc import Callable, Collection, Mapping, Sized
from itertools import islice

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from federation.errors import FederationError
from federation.privacy import primitives
from federation.privacy.cohort import Cohort
from federation.privacy.contributor import pair_mask
from federation.privacy.primitives import AgreementKey, Words, is_signed
from federation.wire.fields import Stage
from federation.wire.secure_messages import Advert, Step, SumReply, SumRequest

_NEXT: dict[Step, Step] = {"share": "mask", "mask": "confirm", "confirm": "unmask"}


def content_with_each_other(adverts: Mapping[str, Advert], sites: Collection[str]) -> set[str]:
    """The `sites` that remain once all whose minimum of sites is not met have left."""
    remaining = set(sites)
    while asking := {site for site in remaining if adverts[site].min_sites > len(remaining)}:
        remaining -= asking
    return remaining


class Collector:
    """Holds all in memory. Callers bring the transport, and say when a step has waited enough."""

    def __init__(
        self,
        task: bytes,
        position: tuple[int, Stage],
        invited: Collection[str],
        adverts: Mapping[str, Advert],
        keys: Mapping[str, Ed25519PublicKey],
        min_sites: int,
    ) -> None:
        """`position` is the round and stage. Raises `FederationError` if there are too few."""
        self._position, self._adverts, self._keys = position, adverts, keys
        self.cohort = Cohort(task, content_with_each_other(adverts, adverts))
        self._least = max(min_sites, self.cohort.quorum)
        self.step: Step = "share"
        self.asked = set(self.cohort.names)
        self._absent = set(invited) - self.asked
        self._replies: dict[Step, dict[str, SumReply]] = {"share": {}}
        self._check_enough(self.asked, "can take part")

    def _check_enough(self, sites: Sized, did: str, least: int | None = None) -> None:
        if len(sites) < (least := least or self._least):
            raise FederationError(f"{len(sites)} sites {did}, and a secure sum needs {least}")

    @property
    def replies(self) -> dict[str, SumReply]:
        """The replies to the present step."""
        return self._replies[self.step]

    def request(self, site: str) -> SumRequest:
        """The present step for one of the sites that are `asked`."""
        neighbours = [name for name in self.cohort.neighbours(site) if name in self.asked]
        fields: dict[str, object] = {}
        if self.step == "share":
            fields["adverts"] = {name: self._adverts[name] for name in neighbours}
        elif self.step == "mask":
            fields["sealed"] = {n: self._replies["share"][n].sealed[site] for n in neighbours}
        elif self.step == "confirm":
            fields["signatures"] = {n: self._replies["mask"][n].signature for n in neighbours}
        else:
            signed = self._replies["confirm"]
            every = (
                (at, signed[n].signature) for at, n in enumerate(self.cohort.names) if n in signed
            )
            fields["confirmations"] = tuple(islice(every, self.cohort.quorum))
        round, stage = self._position
        absent = sorted(self._absent) if self.step != "unmask" else []
        return SumRequest.model_validate(
            {"round": round, "stage": stage, "step": self.step, "absent": absent, **fields}
        )

    def check(self, site: str, reply: SumReply) -> None:
        """Raise `FederationError` for a reply that other sites would refuse the whole sum for."""
        cohort = self.cohort
        if self.step == "share" and reply.sealed.keys() != set(cohort.neighbours(site)):
            raise FederationError("its shares are not for its neighbours")
        if self.step in ("mask", "confirm"):
            statement = (
                cohort.masked_with(self.asked)
                if self.step == "mask"
                else cohort.sum_of(self._sharers, self.survivors)
            )
            if not is_signed(self._keys[site], statement, reply.signature or b""):
                raise FederationError("its signature is not on this sum")

    def advance(self) -> None:
        """Go on without those that have not replied. Raises `FederationError` if too few have."""
        present = set(self.replies)
        if self.step == "confirm":
            # Their vectors are in the sum by now, whether or not they stay to help open it.
            self._check_enough(present, "confirmed who is in it", self.cohort.quorum)
        else:
            present = content_with_each_other(self._adverts, present)
            self._check_enough(present, f"finished the step {self.step}")
            if exposed := self.cohort.short_of_neighbours(present):
                raise FederationError(f"too few neighbours of {exposed[0]} remain")
        if self.step == "share":
            self._sharers = present
        elif self.step == "mask":
            self.survivors = present
        self._absent, self.asked = self.asked - present, present
        self.step = _NEXT[self.step]
        self._replies[self.step] = {}

    def open(self, masked_vector: Callable[[SumReply], Words]) -> Words:
        """Unmask the survivors' sum after the last step, reading one vector at a time."""
        vectors = (masked_vector(self._replies["mask"][site]) for site in self.survivors)
        total = np.array(next(vectors))
        for vector in vectors:
            total += vector
        for site in sorted(self._sharers):
            secret, advert = self._secret_of(site), self._adverts[site]
            if site in self.survivors:
                sound = primitives.digest(secret) == advert.seed_hash
                total -= primitives.mask(secret, len(total))
            else:
                key = AgreementKey(secret)
                sound = key.public == advert.mask_key
                for peer in self.survivors.intersection(self.cohort.neighbours(site)):
                    total += pair_mask(self.cohort, site, key, peer, self._adverts[peer], total)
            if not sound:
                raise FederationError(f"the shares of {site}'s secret do not fit together")
        return total

    def _secret_of(self, site: str) -> bytes:
        replies, needed = self._replies["unmask"], self.cohort.threshold
        if site in replies and site in replies[site].shares:
            return replies[site].shares[site]
        shares = {
            place: replies[holder].shares[site]
            for place, holder in enumerate(self.cohort.holders(site))
            if holder in replies and site in replies[holder].shares
        }
        self._check_enough(shares, f"gave a share for {site}", needed)
        return primitives.combine(dict(islice(shares.items(), needed)))
