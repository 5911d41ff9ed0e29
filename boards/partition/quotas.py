"""How many boards of each class each site gets. Every table here is (sites, classes)."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from boards.errors import DataError

BoardCounts = NDArray[np.int_]

_DRAWS = 200


def apportion(total: int, weights: ArrayLike) -> BoardCounts:
    """Whole numbers that sum to `total`, each within 1 of its exact share."""
    parts = np.asarray(weights, float)
    exact = total * parts / parts.sum()
    counts = np.floor(exact).astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: total - counts.sum()]] += 1
    return counts


def few_classes(supply: Mapping[str, int], sites: int, each: int, rng: Generator) -> BoardCounts:
    """Quotas that give each site a few classes.

    Each site takes the classes that the fewest sites have yet.
    """
    if each > len(supply):
        raise DataError(f"a site cannot have {each} classes, as there are only {len(supply)}")
    if sites * each < len(supply):
        raise DataError(
            f"{sites} sites with {each} classes each cannot hold all {len(supply)} classes"
        )
    holds = np.zeros((sites, len(supply)), bool)
    for row in holds:
        row[np.argsort(holds.sum(axis=0) + rng.random(len(supply)))[:each]] = True
    return _among_holders(supply, holds)


def subclasses(
    supply: Mapping[str, int], sites: int, families: Mapping[str, Sequence[str]], rng: Generator
) -> BoardCounts:
    """Quotas in which every site gets some of each superclass, and no two share a subclass."""
    names = list(supply)
    members = [name for family in families.values() for name in family]
    for name in dict.fromkeys([*members, *names]):
        if name not in supply:
            raise DataError(f"no board goes by the subclass {name}; there are {', '.join(names)}")
        if members.count(name) != 1:
            raise DataError(f"the class {name} must be in exactly one superclass")
    holds = np.zeros((sites, len(names)), bool)
    for superclass, family in families.items():
        if len(family) < sites:
            raise DataError(
                f"the superclass {superclass} has {len(family)} subclasses, "
                f"too few for {sites} sites"
            )
        order = rng.permutation(sites)
        for turn, member in enumerate(rng.permutation(len(family))):
            holds[order[turn % sites], names.index(family[member])] = True
    return _among_holders(supply, holds)


def _among_holders(supply: Mapping[str, int], holds: NDArray[np.bool_]) -> BoardCounts:
    columns = []
    for (name, count), holders in zip(supply.items(), holds.T, strict=True):
        if count < holders.sum():
            raise DataError(f"{count} boards of {name} are too few for its {holders.sum()} sites")
        columns.append(apportion(count, holders))
    return np.column_stack(columns)


def dominant(
    supply: Mapping[str, int], sizes: BoardCounts, share: float, rng: Generator
) -> BoardCounts:
    """Quotas in which one of the commonest classes leads at each site, and others fill up."""
    names, left = list(supply), np.array(list(supply.values()))
    leader = np.argsort(-left, kind="stable")[np.arange(len(sizes)) % len(left)]
    table = np.zeros((len(sizes), len(left)), int)
    table[np.arange(len(sizes)), leader] = np.rint(share * sizes)
    gaps = sizes - table.sum(axis=1)
    left -= table.sum(axis=0)
    barred = np.bincount(leader, gaps, len(left)).astype(int)
    for name, spare, gap in zip(names, left, barred, strict=True):
        if spare < 0:
            raise DataError(
                f"a share of {share:g} needs {supply[name] - spare} boards of {name}, and there "
                f"are {supply[name]}; lower the share or the size"
            )
        if gap > left.sum() - spare and left.min() >= 0:
            raise DataError(
                f"a share of {share:g} needs {gap} boards other than {name} beside it, and "
                f"{left.sum() - spare} are left; raise the share or lower the size"
            )
    for site in rng.permutation(np.repeat(np.arange(len(sizes)), gaps)):
        allowed = (np.arange(len(left)) != leader[site]) * left
        # Where a class's own sites need every other board that is left, this site must take it.
        tight = allowed * (left + barred == left.sum())
        chosen = _pick(tight if tight.any() else allowed, rng)
        table[site, chosen] += 1
        left[chosen] -= 1
        barred[leader[site]] -= 1
    return table


def mix_by_site(
    supply: Mapping[str, int], sizes: BoardCounts, alpha: float, rng: Generator
) -> BoardCounts:
    """Each site draws a class mix (Hsu et al., 2019), and fills up from the classes still left.

    The mix is centred on the data's own, so `alpha` is each class's parameter in balanced data.
    """
    left = np.array(list(supply.values()))
    mixes = rng.dirichlet(alpha * left / left.mean(), len(sizes))
    table = np.zeros(mixes.shape, int)
    for site in rng.permutation(np.repeat(np.arange(len(sizes)), sizes)):
        wishes = mixes[site] * (left > 0)
        chosen = _pick(wishes if wishes.sum() > 1e-100 else left, rng)
        table[site, chosen] += 1
        left[chosen] -= 1
    return table


def spread_by_class(
    supply: Mapping[str, int], alphas: Sequence[float], rng: Generator
) -> BoardCounts:
    """Each class draws its spread over the sites (Li et al., 2021), until no site is empty."""
    for _ in range(_DRAWS):
        table = np.column_stack([apportion(n, rng.dirichlet(alphas)) for n in supply.values()])
        if table.sum(axis=1).all():
            return table
    raise DataError(
        f"{_DRAWS} draws each left a site with no board; raise alpha or use fewer sites"
    )


def _pick(weights: NDArray[np.number], rng: Generator) -> int:
    ends = np.cumsum(weights)
    return int(np.searchsorted(ends, rng.random() * ends[-1], side="right"))
