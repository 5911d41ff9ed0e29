"""The boards that each demo site sees, and those kept back to score the models on."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from boards.errors import DataError
from boards.images import encode_image
from boards.samples import STARTER_CLASSES, Sample
from boards.synthetic import Design, Look, render

_MASKS = ("deep green", "blue", "red", "green", "purple", "black", "yellow", "bare copper")
_SIZE_WH = (960, 640)
_FIRST_SEED = 1_000_000
"""Far past the seeds of the starter's own boards."""
_SYNTHETIC_AT_ONCE = 50
_TEST_BOARDS_A_SITE = 15
_TEST_SHARE = 0.2
_FEWEST_A_SITE = 5


@dataclass(frozen=True)
class SiteSupply:
    """The boards that come down one site's line."""

    boards: Iterator[tuple[Sample, bool]]
    """Endless. Each board comes with whether it is new, and so worth labelling."""
    at_once: int
    """This many come quickly, so that there is soon something to learn from."""
    golden: Path | None = None


@dataclass(frozen=True)
class Supply:
    """Every site's boards, and a test set that no site sees."""

    sites: list[SiteSupply]
    test_boards: Callable[[], list[Sample]]


def synthetic_supply(folder: Path, sites: int, seed: int, with_golden: bool) -> Supply:
    """Each site makes its own product, in its own colour, under its own camera."""
    folder.mkdir()
    renderers = [_BoardRenderer(folder, seed, site, with_golden) for site in range(sites)]
    return Supply(
        [
            SiteSupply(renderer.stream(), _SYNTHETIC_AT_ONCE, renderer.golden)
            for renderer in renderers
        ],
        lambda: [m.board(f"test-{n}", n, 5) for m in renderers for n in range(_TEST_BOARDS_A_SITE)],
    )


def partitioned_supply(
    samples: Sequence[Sample], sites: int, seed: int, with_golden: bool
) -> Supply:
    """A fifth is kept back, and the rest partitioned at random.

    A station inspects one product at a time, so with golden boards each site gets one design.
    """
    shuffled = [samples[i] for i in np.random.default_rng(seed).permutation(len(samples))]
    if with_golden:
        goldens = sorted({sample.golden for sample in samples if sample.golden})[:sites]
        shares = [[s for s in shuffled if s.golden == golden] for golden in goldens]
    else:
        shares = [shuffled[site::sites] for site in range(sites)]
    if len(shares) < sites or min(map(len, shares)) < _FEWEST_A_SITE:
        kind = "boards of one golden board" if with_golden else "boards"
        raise DataError(f"each of the {sites} agents needs at least {_FEWEST_A_SITE} {kind}")
    test, supplies = [], []
    for share in shares:
        kept = max(1, round(len(share) * _TEST_SHARE))
        test += share[:kept]
        again = ((sample, False) for sample in itertools.cycle(share[kept:]))
        boards = itertools.chain(((sample, True) for sample in share[kept:]), again)
        supplies.append(SiteSupply(boards, len(share) - kept, share[0].golden))
    return Supply(supplies, lambda: test)


class _BoardRenderer:
    def __init__(self, folder: Path, seed: int, site: int, with_golden: bool) -> None:
        self._folder, self._site = folder, site
        self._seed = _FIRST_SEED + 100 * seed + site
        self._design = Design.random(self._seed, _SIZE_WH)
        self._look = Look.random(self._seed, _MASKS[site % len(_MASKS)])
        self.golden: Path | None = None
        if with_golden:
            self.golden = self.board("golden", _TEST_BOARDS_A_SITE, 0).image

    def board(self, name: str, number: int, defects: int) -> Sample:
        seed = self._seed * 100_000 + number
        image, boxes = render(self._design, self._look, seed, defects, STARTER_CLASSES)
        path = self._folder / f"site-{self._site + 1}-{name}.jpg"
        path.write_bytes(encode_image(image))
        return Sample(path, boxes, self.golden)

    def stream(self) -> Iterator[tuple[Sample, bool]]:
        rng = np.random.default_rng(self._seed)
        for number in itertools.count():
            # Far more defects than any real line makes, or the demo would take days.
            faulty = number == 0 or rng.random() < (0.85 if number < _SYNTHETIC_AT_ONCE else 0.5)
            defects = int(rng.integers(2, 7)) * faulty
            yield self.board("board", 1000 + number, defects), True
