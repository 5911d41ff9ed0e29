"""Which boards go to which site."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from boards.class_names import ClassMatcher
from boards.errors import DataError
from boards.partition import quotas
from boards.partition.quotas import BoardCounts, apportion
from boards.partition.scheme import Scheme
from boards.samples import Sample

CLEAN = ""
"""The class of a board with no defect."""


@dataclass(frozen=True)
class Partition:
    """Which boards each site gets, by their indices in the data."""

    sites: tuple[tuple[int, ...], ...]
    unused: tuple[int, ...]
    """What a stated site size left over."""


def site_name(index: int) -> str:
    return f"site-{index + 1}"


def leading_classes(samples: Sequence[Sample]) -> list[str]:
    """One class for each board.

    A board with several classes goes by the one that the fewest boards have.
    """
    boards = Counter(label for sample in samples for label in set(sample.boxes.labels))
    return [
        min(sample.boxes.labels, key=lambda label: (boards[label], label), default=CLEAN)
        for sample in samples
    ]


def partition(samples: Sequence[Sample], scheme: Scheme, seed: int) -> Partition:
    if scheme.kind == "folder":
        return deal([str(sample.image.parent) for sample in samples], scheme, seed)
    if scheme.kind == "design":
        if unknown := [sample for sample in samples if not sample.group]:
            raise DataError(
                f"the design of {len(unknown):,} boards is not known, such as "
                f"{unknown[0].image.name}; name them after their golden boards, or deal by folder"
            )
        return deal([sample.group for sample in samples], scheme, seed)
    return deal(leading_classes(samples), scheme, seed)


def deal(keys: Sequence[str], scheme: Scheme, seed: int) -> Partition:
    """Deal anything, given each item's class, or its group for `design` and `folder`."""
    if len(keys) < scheme.sites and not scheme.shared:
        raise DataError(f"{len(keys)} boards are too few for {scheme.sites} sites")
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(keys)).tolist()
    piles: dict[str, list[int]] = defaultdict(list)
    for index in order:
        piles[keys[index]].append(index)
    if scheme.kind in ("iid", "overlap", "camera"):
        sites = _at_random(order, scheme)
    elif scheme.kind in ("design", "folder"):
        sites = _by_group(list(piles.values()), scheme)
    else:
        sites = _by_class(dict(sorted(piles.items())), scheme, rng)
    if not all(sites):
        empty = site_name(sites.index([]))
        raise DataError(f"{empty} would get none of the {len(keys)} boards; use fewer sites")
    unused = set(order).difference(*sites)
    return Partition(tuple(tuple(sorted(site)) for site in sites), tuple(sorted(unused)))


def _own_sizes(boards: int, scheme: Scheme) -> BoardCounts:
    """How many boards each site has to itself."""
    if scheme.shared > boards:
        raise DataError(f"sites cannot share {scheme.shared} boards, as there are {boards}")
    if scheme.size is None:
        exponent = scheme.exponent if scheme.kind == "zipf" else 0.0
        return apportion(boards - scheme.shared, np.arange(1.0, scheme.sites + 1) ** -exponent)
    sizes = np.full(scheme.sites, scheme.size - scheme.shared)
    if (needed := sizes.sum() + scheme.shared) > boards:
        raise DataError(
            f"{scheme.sites} sites of {scheme.size} boards need {needed}, and there are {boards}"
        )
    return sizes


def _cut(pile: list[int], counts: BoardCounts) -> list[list[int]]:
    return [pile[end - count : end] for count, end in zip(counts, counts.cumsum(), strict=True)]


def _at_random(order: list[int], scheme: Scheme) -> list[list[int]]:
    common, rest = order[: scheme.shared], order[scheme.shared :]
    return [common + own for own in _cut(rest, _own_sizes(len(order), scheme))]


def _by_group(groups: list[list[int]], scheme: Scheme) -> list[list[int]]:
    """Groups stay whole. In random order, each goes to the site that has the least."""
    if len(groups) < scheme.sites:
        raise DataError(
            f"{scheme.sites} sites need a {scheme.kind} each, and the data has {len(groups)}"
        )
    sites: list[list[int]] = [[] for _ in range(scheme.sites)]
    for group in groups:
        min(sites, key=len).extend(group)
    return sites


def _by_class(piles: dict[str, list[int]], scheme: Scheme, rng: Generator) -> list[list[int]]:
    clean = piles.pop(CLEAN, [])
    if not piles:
        raise DataError(f"no board has a defect, and the kind {scheme.kind} deals by class")
    supply = {name: len(pile) for name, pile in piles.items()}
    faulty = sum(supply.values())
    if scheme.kind in ("dominant", "dirichlet", "zipf"):
        sizes = _own_sizes(faulty + len(clean), scheme)
        with_defects = apportion(round(sizes.sum() * faulty / (faulty + len(clean))), sizes)
        if scheme.kind == "dominant":
            table = quotas.dominant(supply, with_defects, scheme.share, rng)
        else:
            table = quotas.mix_by_site(supply, with_defects, scheme.alpha, rng)
        without = sizes - with_defects
    else:
        table = _of_any_size(supply, scheme, rng)
        without = apportion(len(clean), table.sum(axis=1))
    sites = _cut(clean, without)
    for pile, counts in zip(piles.values(), table.T, strict=True):
        for site, part in zip(sites, _cut(pile, counts), strict=True):
            site += part
    return sites


def _of_any_size(supply: dict[str, int], scheme: Scheme, rng: Generator) -> BoardCounts:
    if scheme.kind == "classes":
        return quotas.few_classes(supply, scheme.sites, scheme.classes_per_site, rng)
    if scheme.kind == "subclass":
        spell = ClassMatcher(supply).match
        families = {name: [*map(spell, family)] for name, family in scheme.superclasses.items()}
        return quotas.subclasses(supply, scheme.sites, families, rng)
    return quotas.spread_by_class(supply, scheme.alphas or [scheme.alpha] * scheme.sites, rng)
