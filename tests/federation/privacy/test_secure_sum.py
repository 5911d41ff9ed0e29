"""The protocol itself, with no broker: right sums, and what a cheating aggregator is refused."""

import random

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from federation.errors import FederationError
from federation.privacy import packing
from federation.privacy.cohort import DEGREE, MAX_THRESHOLD, Cohort
from federation.privacy.collector import Collector
from federation.privacy.contributor import Contributor, UnsafeRequest
from federation.privacy.primitives import mask, sign
from federation.wire.envelope import MAX_MESSAGE_BYTES, encode_signed
from federation.wire.secure_messages import MAX_COHORT, Advert, SumReply, SumRequest

TASK, SIZE = b"task", 24
STEPS = ("share", "mask", "confirm", "unmask")


class Fleet:
    def __init__(self, count, minimums=None):
        self.names = [f"site{number:02}" for number in range(count)]
        self.keys = {name: Ed25519PrivateKey.generate() for name in self.names}
        self.members = {name: key.public_key() for name, key in self.keys.items()}
        rng = np.random.default_rng(count)
        self.vectors = {name: rng.integers(1000, size=SIZE, dtype=np.uint32) for name in self.names}
        self.sites = {name: self.site(name, (minimums or {}).get(name, 3)) for name in self.names}
        adverts = {name: site.advert for name, site in self.sites.items()}
        self.collector = Collector(TASK, (1, "training"), self.names, adverts, self.members, 2)
        self.masked, self._by_signature = {}, {}

    def site(self, name, minimum=3, task=TASK):
        return Contributor(name, self.keys[name], self.members, task, minimum, self.vectors[name])

    def answer(self, name, request):
        site = self.sites[name]
        if request.step == "share":
            fields = {"sealed": site.share(set(self.names) - {*request.absent}, request.adverts)}
        elif request.step == "mask":
            self.masked[name], signature = site.mask(request.absent, request.sealed)
            self._by_signature[signature] = self.masked[name]
            fields = {"signature": signature}
        elif request.step == "confirm":
            fields = {"signature": site.confirm(request.absent, request.signatures)}
        else:
            fields = {"shares": site.unmask(dict(request.confirmations))}
        return SumReply(round=1, stage="training", step=request.step, **fields)

    def run(self, leaves_at=None, until=None):
        """`leaves_at` gives the first step that a site does not answer."""
        collector = self.collector
        for step in STEPS:
            if step == until:
                return None
            for name in sorted(collector.asked):
                if (leaves_at or {}).get(name) != step:
                    collector.check(name, reply := self.answer(name, collector.request(name)))
                    collector.replies[name] = reply
            if step != "unmask":
                collector.advance()
        return self.open()

    def open(self):
        return self.collector.open(lambda reply: self._by_signature[reply.signature])

    def plain_sum(self, leaves_at):
        summed = [name for name in self.names if leaves_at.get(name) not in ("share", "mask")]
        return sum(self.vectors[name] for name in summed)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*STEPS, *[None] * 9]), min_size=3, max_size=10))
def test_with_dropouts_at_any_step_the_sum_is_exact_or_cleanly_refused(steps):
    fleet = Fleet(len(steps))
    leaves_at = dict(zip(fleet.names, steps, strict=True))
    stay, summed = steps.count(None), len(steps) - steps.count("share") - steps.count("mask")
    if 3 * stay > 2 * len(steps) and summed >= 3:
        assert np.array_equal(fleet.run(leaves_at), fleet.plain_sum(leaves_at))
    else:
        with pytest.raises(FederationError, match="a secure sum needs"):
            fleet.run(leaves_at)


def test_a_fleet_too_large_for_all_pairs_loses_a_third_over_the_steps_and_still_sums():
    fleet = Fleet(DEGREE + 4)
    cohort = fleet.collector.cohort
    for name in fleet.names:
        assert len(cohort.neighbours(name)) == DEGREE
        assert all(name in cohort.neighbours(other) for other in cohort.neighbours(name))
    leaves_at = dict(zip(random.Random(0).sample(fleet.names, 21), STEPS * 6, strict=False))
    assert np.array_equal(fleet.run(leaves_at), fleet.plain_sum(leaves_at))


@pytest.mark.parametrize("count", [100, 200, MAX_COHORT])
def test_a_large_sum_survives_999_times_in_1000_when_a_third_drop_out_at_random(count):
    cohort, rng = Cohort(TASK, map(str, range(count))), random.Random(count)
    # The odds that one site's secret has too few holders left, added up over all the sites.
    one = hypergeom.cdf(cohort.threshold - 1, count - 1, cohort.quorum - 1, DEGREE)
    assert count * one < 1e-3
    for _ in range(20):
        stay = set(rng.sample(cohort.names, cohort.quorum))
        assert cohort.is_connected(stay) and not cohort.short_of_neighbours(stay)
        assert min(len(stay & {*cohort.holders(n)}) for n in cohort.names) >= cohort.threshold


def test_no_retry_with_another_request_or_other_sites_draws_another_ring():
    names = [str(number) for number in range(200)]
    ring = Cohort(TASK, names)._ring
    assert Cohort(b"another request", names)._ring == ring
    assert Cohort(TASK, names[1:])._ring == [name for name in ring if name != names[0]]


@pytest.mark.parametrize("step", ["mask", "confirm"])
@pytest.mark.parametrize("left", [1, MAX_THRESHOLD - 2, MAX_THRESHOLD - 1])
def test_no_site_goes_on_once_one_has_too_few_neighbours_left_to_hide_among(step, left):
    """Far more than two thirds remain, but all who are said to be gone are next to one site."""
    fleet = Fleet(200)
    cohort, exposed = fleet.collector.cohort, "site00"
    gone = cohort.neighbours(exposed)[:-left]
    kept = cohort.neighbours(exposed)[-left]

    def go_on(name):
        site = fleet.sites[name]
        site.share(fleet.names, fleet.collector.request(name).adverts)
        absent = gone if step == "mask" else []
        peers = set(cohort.neighbours(name)) - set(absent)
        site.mask(absent, dict.fromkeys(peers, bytes(48)))
        statement = cohort.masked_with(set(fleet.names) - set(absent))
        site.confirm(gone, {peer: sign(fleet.keys[peer], statement) for peer in peers})

    for name in (exposed, kept):
        if left + 1 >= MAX_THRESHOLD:
            go_on(name)
            continue
        with pytest.raises(UnsafeRequest, match=f"too few neighbours of {exposed}"):
            go_on(name)
        assert (step == "confirm") == hasattr(fleet.sites[name], "_survivors")
        with pytest.raises(UnsafeRequest, match="out of turn"):
            fleet.sites[name].unmask({})


def test_an_honest_aggregator_gives_up_a_sum_that_would_expose_a_site():
    collector = Fleet(200).collector
    gone = collector.cohort.neighbours("site00")[1:]
    collector.replies.update(dict.fromkeys(collector.asked - set(gone)))
    with pytest.raises(FederationError, match="too few neighbours of site00"):
        collector.advance()


def test_survivors_that_share_no_mask_with_the_rest_are_noticed():
    cohort = Cohort(TASK, map(str, range(200)))
    gap = DEGREE // 2
    assert cohort.is_connected(cohort._ring[gap:])
    assert cohort.is_connected(cohort._ring[gap:100] + cohort._ring[99 + gap :])
    assert not cohort.is_connected(cohort._ring[gap:100] + cohort._ring[100 + gap :])


def test_keys_that_the_aggregator_made_up_or_kept_from_another_request_are_refused():
    for forge, cause in (
        (
            lambda f: Contributor("site01", Ed25519PrivateKey.generate(), {}, TASK, 3, None),
            "signed",
        ),
        (lambda f: f.site("site01", task=b"another model"), "signed"),
    ):
        fleet = Fleet(4)
        adverts = fleet.collector.request("site00").adverts | {"site01": forge(fleet).advert}
        with pytest.raises(UnsafeRequest, match=cause):
            fleet.sites["site00"].share(fleet.names, adverts)
    with pytest.raises(UnsafeRequest, match="not accepted invented as a member"):
        Fleet(4).sites["site00"].share(["site00", "site01", "invented"], {})


def test_a_site_holds_to_its_own_minimum_and_to_that_of_one_that_has_left():
    fleet = Fleet(4)
    with pytest.raises(UnsafeRequest, match="2 sites are too few; it needs 3"):
        fleet.sites["site00"].share(fleet.names[:2], {})
    fleet = Fleet(7, {"site06": 7})
    fleet.run(until="confirm")
    with pytest.raises(UnsafeRequest, match="6 sites are too few; it needs 7"):
        fleet.sites["site00"].confirm(["site01"], fleet.collector.request("site00").signatures)

    # An honest aggregator leaves the demanding site out, and goes on.
    fleet, leaves_at = Fleet(7, {"site06": 7}), {"site01": "mask"}
    assert np.array_equal(fleet.run(leaves_at), fleet.plain_sum(leaves_at | {"site06": "mask"}))


def test_telling_some_sites_that_a_peer_dropped_out_and_others_not_gets_no_share():
    fleet = Fleet(7)
    fleet.run(until="confirm")
    told = {name: ["site06"] * (place < 3) for place, name in enumerate(fleet.names)}
    signatures = {
        place: fleet.sites[name].confirm(told[name], fleet.collector.request(name).signatures)
        for place, name in enumerate(fleet.names)
    }
    for site in fleet.sites.values():
        with pytest.raises(UnsafeRequest, match="agree on who is in the sum"):
            site.unmask(signatures)


def test_hiding_a_sites_peers_from_it_so_that_it_masks_with_fewer_gets_no_confirmation():
    fleet = Fleet(7)
    fleet.run(until="mask")
    request = fleet.collector.request("site06")
    fewer = {name: box for name, box in request.sealed.items() if name > "site01"}
    _, signature = fleet.sites["site06"].mask(["site00", "site01"], fewer)
    others = {n: fleet.answer(n, fleet.collector.request(n)).signature for n in fleet.names[:6]}
    with pytest.raises(UnsafeRequest, match="site06 has not signed that it masked with the same"):
        fleet.sites["site00"].confirm([], others | {"site06": signature})


def test_no_step_is_answered_twice_so_no_peer_has_both_of_its_secrets_shown():
    fleet = Fleet(4)
    fleet.run()
    site, collector = fleet.sites["site00"], fleet.collector
    for again in (lambda: site.confirm(["site03"], {}), lambda: site.unmask({})):
        with pytest.raises(UnsafeRequest, match="out of turn"):
            again()
    # What was shown takes off a site's own mask, and leaves those that it shares with its peers.
    bare = fleet.masked["site03"] - mask(collector._secret_of("site03"), SIZE)
    assert (bare > 2**16).mean() > 0.9


@pytest.mark.parametrize(
    ("leaves", "liar"), [("mask", "site00"), ("unmask", "site00"), (None, "site01")]
)
def test_a_wrong_share_or_seed_is_noticed_and_never_gives_a_wrong_sum(leaves, liar):
    fleet = Fleet(4)
    fleet.run({"site01": leaves})
    fleet.collector.replies[liar].shares["site01"] = bytes(16)
    with pytest.raises(FederationError, match="site01's secret do not fit"):
        fleet.open()


def test_narrow_words_keep_their_low_three_bytes():
    words = np.array([2**32 - 5, 7, 2**32 - 5, 2**24 + 9], np.uint32)
    data = packing.to_bytes(words, wide=2)
    assert len(data) == packing.packed_size(4, 2) == 14
    assert packing.from_bytes(data, 2).tolist() == [2**32 - 5, 7, 2**24 - 5, 9]


def test_the_largest_fleets_messages_fit():
    names = [f"{number:040}" for number in range(MAX_COHORT)]
    keys = dict.fromkeys(("mask_key", "sealing_key", "seed_hash"), bytes(32))
    advert = Advert(**keys, min_sites=3, signature=bytes(64))
    quorum = Cohort(TASK, names).quorum
    for fields in (
        {"absent": names, "adverts": dict.fromkeys(names[:DEGREE], advert)},
        {"confirmations": [(999, bytes(64))] * quorum},
    ):
        request = SumRequest(round=1, stage="training", step="share", **fields)
        assert len(encode_signed(Ed25519PrivateKey.generate(), "t", request)) < MAX_MESSAGE_BYTES
