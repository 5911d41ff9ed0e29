"""A site's side of one secure sum. It trusts the aggregator in nothing.

Its secrets live only in this object. A site that restarts has lost them, and counts as having
dropped out, so that no restart can make it answer a step in two ways.
"""

from collections.abc import Callable, Collection, Mapping, Set

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from federation.errors import FederationError
from federation.privacy import primitives
from federation.privacy.cohort import Cohort, advertised
from federation.privacy.primitives import SECRET_BYTES, AgreementKey, Words, is_signed, sign
from federation.wire.secure_messages import Advert


class UnsafeRequest(FederationError):
    """Answering could expose a site. The message goes to the aggregator."""


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise UnsafeRequest(otherwise)


class Contributor:
    """A site's side of one sum. Call `share`, `mask`, `confirm` and `unmask` once each, in turn."""

    def __init__(
        self,
        name: str,
        key: Ed25519PrivateKey,
        members: Mapping[str, Ed25519PublicKey],
        task: bytes,
        min_sites: int,
        vector: Words,
    ) -> None:
        """`members` are the signing keys that this site has accepted."""
        self._name, self._key, self._task, self._vector = name, key, task, vector
        self._members = {**members, name: key.public_key()}
        self._seed, self._mask_secret = primitives.new_secret(), primitives.new_secret()
        self._mask_key = AgreementKey(self._mask_secret)
        self._sealing_key = AgreementKey(primitives.new_secret())
        self._steps = ["share", "mask", "confirm", "unmask"]
        unsigned = Advert(
            mask_key=self._mask_key.public,
            sealing_key=self._sealing_key.public,
            seed_hash=primitives.digest(self._seed),
            min_sites=min_sites,
            signature=bytes(64),
        )
        signature = sign(key, advertised(task, name, unsigned))
        self.advert = unsigned.model_copy(update={"signature": signature})

    def _begin(self, step: str) -> None:
        """The step is used up even if it fails, and a failure leaves no later step either."""
        steps, self._steps = self._steps, []
        _require(steps[:1] == [step], f"the step {step} is out of turn")
        self._later = steps[1:]

    def _check_enough(self, sites: Set[str]) -> None:
        """A neighbour that has gone silent cannot insist on its minimum, so this site does."""
        asking = [advert for name, advert in self._adverts.items() if name in sites]
        least = max(self._cohort.quorum, *(advert.min_sites for advert in (self.advert, *asking)))
        _require(self._name in sites, "the site itself is left out")
        _require(len(sites) >= least, f"{len(sites)} sites are too few; it needs {least}")
        # Its shares help to unmask its neighbours too, so it checks for every site.
        exposed = self._cohort.short_of_neighbours(sites)
        _require(not exposed, f"too few neighbours of {', '.join(exposed[:5])} remain")

    def share(self, names: Collection[str], adverts: Mapping[str, Advert]) -> dict[str, bytes]:
        """Each neighbour's shares of both secrets, sealed for it alone."""
        self._begin("share")
        strangers = sorted(set(names) - self._members.keys())
        _require(not strangers, f"it has not accepted {', '.join(strangers[:5])} as a member")
        self._cohort = cohort = Cohort(self._task, names)
        self._adverts = dict(adverts)
        self._check_enough(set(cohort.names))
        _require(adverts.keys() == set(cohort.neighbours(self._name)), "wrong neighbours")
        for name, advert in adverts.items():
            statement = advertised(self._task, name, advert)
            signed = is_signed(self._members[name], statement, advert.signature)
            _require(signed, f"the keys of {name} are not signed by it for this request")
        holders = cohort.holders(self._name)
        seeds, keys = (
            primitives.split(secret, cohort.threshold, len(holders))
            for secret in (self._seed, self._mask_secret)
        )
        shares = {name: seed + key for name, seed, key in zip(holders, seeds, keys, strict=True)}
        del shares[self._name]
        self._held: dict[str, bytes] = {}
        sealed = {
            name: primitives.seal(self._sealed_with(name, self._name, name), both)
            for name, both in shares.items()
        }
        self._steps = self._later
        return sealed

    def _sealed_with(self, peer: str, sender: str, receiver: str) -> bytes:
        purpose = self._cohort.pair("seal", sender, receiver)
        return self._sealing_key.agree(self._adverts[peer].sealing_key, purpose)

    def mask(self, absent: Collection[str], sealed: Mapping[str, bytes]) -> tuple[Words, bytes]:
        """The masked vector, and a signature on whose masks are in it."""
        self._begin("mask")
        cohort = self._cohort
        self._sharers = set(cohort.names) - set(absent)
        self._check_enough(self._sharers)
        _require(sealed.keys() == self._sharers & self._adverts.keys(), "shares are missing")
        masked = self._vector + primitives.mask(self._seed, len(self._vector))
        for name, box in sealed.items():
            shares = primitives.unseal(self._sealed_with(name, name, self._name), box)
            if shares:  # Others hold shares too, so one bad box need not end the sum.
                self._held[name] = shares
            masked += pair_mask(
                cohort, self._name, self._mask_key, name, self._adverts[name], masked
            )
        self._steps = self._later
        return masked, sign(self._key, cohort.masked_with(self._sharers))

    def confirm(
        self,
        absent: Collection[str],
        signatures: Mapping[str, bytes],
        approve: Callable[[Collection[str]], None] = lambda _: None,
    ) -> bytes:
        """A signature on who is in the sum. `approve` sees them first, and may raise."""
        self._begin("confirm")
        cohort = self._cohort
        self._survivors = self._sharers - set(absent)
        self._check_enough(self._survivors)
        _require(cohort.is_connected(self._survivors), "the sites fall into separate groups")
        statement = cohort.masked_with(self._sharers)
        for name in self._survivors & self._adverts.keys():
            signed = is_signed(self._members[name], statement, signatures.get(name, b""))
            _require(signed, f"{name} has not signed that it masked with the same sites")
        approve(self._survivors)
        self._steps = self._later
        return sign(self._key, cohort.sum_of(self._sharers, self._survivors))

    def unmask(self, confirmations: Mapping[int, bytes]) -> dict[str, bytes]:
        """Reveal one share for each neighbour: of its seed if it is in the sum, else of its key.

        For itself it gives its whole seed. The others' shares would give that too, but far slower.
        """
        self._begin("unmask")
        cohort = self._cohort
        statement = cohort.sum_of(self._sharers, self._survivors)
        agreed = sum(
            is_signed(self._members[name], statement, confirmations[place])
            for place, name in enumerate(cohort.names)
            if place in confirmations
        )
        _require(agreed >= cohort.quorum, f"only {agreed} sites agree on who is in the sum")
        return {self._name: self._seed} | {
            name: both[:SECRET_BYTES] if name in self._survivors else both[SECRET_BYTES:]
            for name, both in self._held.items()
        }


def pair_mask(
    cohort: Cohort, site: str, key: AgreementKey, peer: str, theirs: Advert, like: Words
) -> Words:
    """What `site` adds for `peer`, which adds the negative of it."""
    seed = key.agree(theirs.mask_key, cohort.pair("mask", *sorted((site, peer))))
    words = primitives.mask(seed, len(like))
    return words if site < peer else -words
