from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import read_image
from boards.partition import Scheme, deal, partition
from boards.partition.bubbles import class_table
from boards.partition.camera import Camera
from boards.partition.partitioners import leading_classes
from boards.samples import Sample
from tests.support.boards import write_samples

quick = settings(derandomize=True, deadline=None, max_examples=40, database=None)
seeds = st.integers(0, 2**31)
site_counts = st.integers(1, 5)


def keys_of(*counts, clean=0):
    return [f"c{n}" for n, count in enumerate(counts) for _ in range(count)] + [""] * clean


data = st.builds(
    lambda counts, clean: keys_of(*counts, clean=clean),
    st.lists(st.integers(25, 60), min_size=5, max_size=7),
    st.integers(0, 20),
)


def table(keys, dealt):
    classes = sorted(set(keys) - {""})
    counts = [Counter(keys[i] for i in site) for site in dealt.sites]
    return np.array([[row[name] for name in classes] for row in counts])


def board(*labels, group="", folder="."):
    return Sample(
        Path(folder, "a.jpg"), Boxes.of([[0, 0, 9, 9]] * len(labels), labels), group=group
    )


@pytest.mark.parametrize(
    "options",
    [
        lambda sites: {"kind": "iid"},
        lambda sites: {"kind": "iid", "size": 9},
        lambda sites: {"kind": "camera"},
        lambda sites: {"kind": "classes", "classes_per_site": 4, "sites": sites + 1},
        lambda sites: {"kind": "dominant", "share": 0.7, "size": 20},
        lambda sites: {"kind": "dirichlet", "alpha": 0.001},
        lambda sites: {"kind": "dirichlet", "size": 11},
        lambda sites: {"kind": "dirichlet_by_class"},
        lambda sites: {"kind": "dirichlet_unequal", "alphas": [n + 0.5 for n in range(sites)]},
        lambda sites: {"kind": "zipf"},
        lambda sites: {"kind": "design"},
    ],
)
@settings(quick, max_examples=15)
@given(keys=data, sites=site_counts, seed=seeds)
def test_nothing_is_lost_or_doubled_and_a_seed_repeats(options, keys, sites, seed):
    scheme = Scheme(**{"sites": sites, **options(sites)})
    dealt = deal(keys, scheme, seed)
    assert sorted(sum(dealt.sites, dealt.unused)) == list(range(len(keys)))
    assert len(dealt.sites) == scheme.sites and all(dealt.sites)
    if scheme.size:
        assert {len(site) for site in dealt.sites} == {scheme.size}
    else:
        assert not dealt.unused
    assert dealt == deal(keys, scheme, seed)


@quick
@given(data, st.integers(2, 5), st.integers(0, 30), seeds)
def test_overlap_doubles_only_the_shared_boards(keys, sites, shared, seed):
    dealt = deal(keys, Scheme(kind="overlap", sites=sites, shared=shared), seed)
    copies = Counter(Counter(sum(dealt.sites, ())).values())
    assert copies == Counter({1: len(keys) - shared, sites: shared})
    assert np.ptp([len(site) for site in dealt.sites]) <= 1


def test_the_papers_two_settings_use_the_same_417_boards():
    a, b = (
        deal(keys_of(458), Scheme(kind="overlap", size=size, shared=shared), 3)
        for size, shared in ((240, 63), (300, 183))
    )
    assert [len(site) for site in a.sites + b.sites] == [240, 240, 300, 300]
    assert a.unused == b.unused and len(a.unused) == 458 - 417


def test_iid_sites_have_the_datas_mix_and_seeds_differ():
    keys = keys_of(6000, 3000, 1000)
    counts = table(keys, deal(keys, Scheme(sites=4), 0))
    assert counts / 2500 == pytest.approx(np.tile([0.6, 0.3, 0.1], (4, 1)), abs=0.03)
    assert deal(keys, Scheme(), 0) != deal(keys, Scheme(), 1)


@quick
@given(data, st.integers(4, 9), st.integers(2, 5), seeds)
def test_each_site_has_exactly_its_number_of_classes(keys, sites, each, seed):
    scheme = Scheme(kind="classes", sites=sites, classes_per_site=each)
    holds = table(keys, deal(keys, scheme, seed)) > 0
    assert (holds.sum(axis=1) == each).all()
    assert np.ptp(holds.sum(axis=0)) <= 1


@quick
@given(st.integers(2, 5), st.integers(10, 40), st.floats(0.5, 1), seeds)
def test_the_dominant_share_is_met_even_with_no_board_to_spare(sites, each, share, seed):
    keys = keys_of(*[each] * sites)
    counts = table(keys, deal(keys, Scheme(kind="dominant", sites=sites, share=share), seed))
    assert (counts.sum(axis=1) == each).all()
    assert (counts.diagonal() == round(share * each)).all()


@pytest.mark.parametrize("alpha", [0.1, 0.5, 5])
def test_dirichlet_shares_have_the_variance_of_their_alpha(alpha):
    expected = 0.2 * 0.8 / (5 * alpha + 1)
    keys = keys_of(*[4000] * 5)
    by_site = deal(keys, Scheme(kind="dirichlet", sites=60, size=150, alpha=alpha), 0)
    assert (table(keys, by_site) / 150).var() == pytest.approx(expected, rel=0.25)
    keys = keys_of(*[200] * 100)
    by_class = deal(keys, Scheme(kind="dirichlet_by_class", sites=5, alpha=alpha), 0)
    assert (table(keys, by_class) / 200).var() == pytest.approx(expected, rel=0.25)


def test_unequal_alphas_set_the_sites_shares():
    keys = keys_of(*[50] * 200)
    dealt = deal(keys, Scheme(kind="dirichlet_unequal", sites=3, alphas=(1, 3, 6)), 0)
    assert [len(site) / len(keys) for site in dealt.sites] == pytest.approx(
        [0.1, 0.3, 0.6], abs=0.03
    )


@quick
@given(data, site_counts, st.floats(0, 2), seeds)
def test_zipf_sizes_follow_their_law(keys, sites, exponent, seed):
    dealt = deal(keys, Scheme(kind="zipf", sites=sites, exponent=exponent), seed)
    law = 1 / np.arange(1, sites + 1) ** exponent
    assert [len(site) for site in dealt.sites] == pytest.approx(len(keys) * law / law.sum(), abs=1)


@pytest.mark.parametrize("kind", ["design", "folder"])
def test_groups_stay_whole(kind):
    boards = [board("spur", group=str(n % 7), folder=str(n % 5)) for n in range(70)]
    dealt = partition(boards, Scheme(kind=kind, sites=3), 0)
    groups = [{i % (7 if kind == "design" else 5) for i in site} for site in dealt.sites]
    assert sum(map(len, groups)) == len(set().union(*groups))
    assert np.ptp([len(group) for group in groups]) == 1


@quick
@given(seeds)
def test_every_site_has_every_superclass_but_its_own_subclasses(seed):
    keys = keys_of(5, 6, 7, 8, 9)
    scheme = Scheme(kind="subclass", superclasses={"a": ("C0", "c1"), "b": ("c2", "c3", "c4")})
    holds = table(keys, deal(keys, scheme, seed)) > 0
    assert (holds.sum(axis=0) == 1).all()
    assert holds[:, :2].any(axis=1).all() and holds[:, 2:].any(axis=1).all()


def test_a_board_with_several_classes_goes_by_its_rarest():
    boards = [board("spur", "spur", "short"), board("spur"), board(), board("b", "a")]
    assert leading_classes(boards) == ["short", "spur", "", "a"]
    assert class_table({"one": boards[:3]}) == {"one": {"short": 1, "spur": 2, "no defect": 1}}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"sites": 31}, "30 boards are too few for 31 sites"),
        ({"size": 16}, "need 32, and there are 30"),
        ({"kind": "overlap", "shared": 31}, "cannot share 31"),
        ({"kind": "overlap", "shared": 9, "size": 8}, "cannot share 9"),
        ({"kind": "classes", "classes_per_site": 4}, "there are only 3"),
        ({"kind": "classes", "classes_per_site": 1}, "cannot hold all 3"),
        ({"kind": "classes", "classes_per_site": 3, "sites": 11}, "too few for its 11 sites"),
        ({"kind": "dominant", "share": 0.9}, "needs 14 boards of c0, and there are 10"),
        ({"kind": "dominant", "share": 0.1, "sites": 1}, "needs 27 boards other than c0"),
        ({"kind": "dominant"}, "needs share"),
        ({"kind": "dirichlet_by_class", "sites": 20, "alpha": 0.001}, "raise alpha"),
        ({"kind": "dirichlet_unequal", "alphas": [1]}, "2 sites need as many alphas"),
        ({"kind": "zipf", "sites": 9, "exponent": 4}, "would get none"),
        ({"kind": "design", "sites": 4}, "the data has 3"),
        ({"kind": "subclass", "superclasses": {"a": ["c0", "c1"]}}, "c2 must be in exactly one"),
        ({"kind": "subclass", "superclasses": {"a": ["c0", "c1"], "b": ["c2"]}}, "too few for 2"),
        ({"alpha": 0.5}, "iid has no use for alpha"),
    ],
)
def test_an_impossible_request_is_refused_with_the_reason(options, reason):
    with pytest.raises((DataError, ValidationError), match=reason):
        deal(keys_of(10, 10, 10), Scheme(**options), 0)


def test_each_site_has_a_camera_of_its_own(tmp_path):
    (sample,) = write_samples(tmp_path, 1, with_golden=True)
    first, again, second = (Camera.of_site(n, 0).retake(sample, tmp_path) for n in (0, 0, 1))
    assert first.image == again.image and first.boxes is sample.boxes
    original, one, other, golden = (
        read_image(path).mean(axis=(0, 1))
        for path in (sample.image, first.image, second.image, first.golden)
    )
    assert abs(one - other).max() > 5 and abs(one - original).max() > 5
    assert abs(one - golden).max() < abs(one - other).max()
