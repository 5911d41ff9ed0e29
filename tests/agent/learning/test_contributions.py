"""Which examples a site shares, and what it remembers of those that it has shared."""

from collections import Counter

import pytest

from agent.learning.config import PrivacyConfig
from agent.learning.contributions import KEEP_CONTRIBUTIONS
from agent.learning.fleet_naming import FleetNaming
from federation.class_sums import MAX_EXAMPLES, NO_CONTRIBUTION
from federation.wire.blobs import BlobStore
from models.classifier import Examples, Sums
from models.folder import STARTER, ModelFolder
from rig.sites import GivenExamples
from tests.support.faults import made_up

NAMES = ("short", "spur")
SHORTS, SPURS = made_up(["short"] * 40), made_up(["spur"] * 10, 1)


def model_of(*contributions):
    metrics = {"contributions": list(contributions)}
    return ModelFolder.open(STARTER).manifest.model_copy(update={"metrics": metrics})


class Site:
    def __init__(self, folder, **privacy):
        self.source, self.live = GivenExamples(), model_of()
        store = BlobStore(folder / "blobs")
        self.naming = FleetNaming(
            self.source, PrivacyConfig(**privacy), folder, store, lambda: self.live, None
        )

    def shares(self, *examples, names=NAMES):
        self.source.label(Examples.join(examples))
        self.id = self.naming.contribution(names)
        return Counter(self.naming.offered[1].labels)


def first(count, examples=SHORTS):
    return examples[range(count)]


def test_a_class_leaves_with_five_examples_and_changes_five_at_a_time(tmp_path):
    site = Site(tmp_path)
    assert not site.shares(first(4), made_up(["private"] * 9)) and site.id == NO_CONTRIBUTION
    assert site.shares(first(5), first(4, SPURS)) == {"short": 5}
    assert site.shares(first(9), first(5, SPURS)) == {"short": 5, "spur": 5}
    assert site.shares(first(10), first(6, SPURS)) == {"short": 10, "spur": 5}
    assert site.shares(first(9), first(4, SPURS)) == {"short": 10}


def test_neither_a_restart_nor_other_names_draw_out_a_single_example(tmp_path):
    Site(tmp_path).shares(first(5))
    site = Site(tmp_path)
    assert not site.shares(first(6), names=["spur"])
    assert site.shares(first(6)) == {"short": 5}


def test_examples_that_are_still_being_computed_withdraw_nothing(tmp_path):
    Site(tmp_path).shares(first(20))
    site = Site(tmp_path)
    site.source.is_complete = False
    assert site.shares(first(3)) == {"short": 20}


@pytest.mark.parametrize("privacy", [{"epsilon": 8}, {"share_sums": False}, {"min_examples": 11}])
def test_stricter_settings_withdraw_what_was_shared(tmp_path, privacy):
    assert Site(tmp_path).shares(first(10))
    site = Site(tmp_path, **privacy)
    assert not site.shares(first(10)) and site.id == NO_CONTRIBUTION


def test_a_site_that_requires_secure_aggregation_shares_only_if_it_says_so(tmp_path):
    wary = {"members_dir": tmp_path, "require_secure_aggregation": True}
    assert not Site(tmp_path / "silent", **wary).shares(first(10))
    assert Site(tmp_path / "willing", **wary, share_sums=True).shares(first(10)) == {"short": 10}


def test_a_large_class_is_capped_whatever_the_order_of_its_labels(tmp_path):
    many = made_up(["short"] * (MAX_EXAMPLES + 9))
    one, other = Site(tmp_path / "one"), Site(tmp_path / "other")
    assert one.shares(many) == other.shares(many[range(len(many))[::-1]]) == {"short": MAX_EXAMPLES}
    assert one.id == other.id


def test_the_part_in_the_live_model_is_known_however_many_have_followed(tmp_path):
    site = Site(tmp_path, min_examples=1)
    site.shares(first(2))
    site.live = model_of("0123456789abcdef", site.id)
    for count in range(3, KEEP_CONTRIBUTIONS + 5):
        site.shares(first(count))
    naming = Site(tmp_path).naming
    assert naming.contributed(site.live) == Sums.of(first(2))
    assert naming.contributed(model_of("0123456789abcdef")) == Sums.of()
