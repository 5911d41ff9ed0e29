"""The boards that each demo site sees, and those kept back to score the models on."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from boards.errors import DataError
from boards.images import encode_image
from boards.samples import STARTER_CLASSES, Sample
from boards.synthetic import Design, Look, render
from boards.synthetic.unnamed import paint_fault

_MASKS = ("deep green", "blue", "red", "green", "purple", "black", "yellow", "bare copper")
_SIZE_WH = (640, 480)
_FIRST_SEED = 3_000_000
"""Far past the seeds of the starter's own boards."""
_SYNTHETIC_AT_ONCE = 40
_TEST_BOARDS_A_SITE = 15
_FIRST_OF_THE_STORY, _FIRST_OF_THE_STREAM = 1000, 2000
"""The numbers of a product's boards. Its test boards come first."""
_NEW_FAULT_EVERY = 5
_TEST_SHARE = 0.2
_FEWEST_A_SITE = 5


@dataclass(frozen=True)
class SiteSupply:
    """The boards that come down one site's line."""

    boards: Iterator[tuple[Sample, bool]]
    """Endless. Each board comes with whether the script labels it."""
    at_once: int
    """This many come quickly, so that there is soon something to learn from."""
    golden: Path | None = None
    drawn: "DrawnProduct | None" = None


@dataclass(frozen=True)
class Supply:
    """Every site's boards, and a test set that no site sees."""

    sites: list[SiteSupply]
    test_boards: Callable[[], list[Sample]]


class DrawnProduct:
    """One site's product, in its own colour and under its own camera, with a `fault` to meet."""

    def __init__(self, folder: Path, seed: int, site: int, fault: str | None) -> None:
        self.colour = _MASKS[site % len(_MASKS)]
        self._folder, self._site, self._fault = folder, site, fault
        self._seed = _FIRST_SEED + 100 * seed + site
        self._design = Design.random(self._seed, _SIZE_WH)
        self._look = Look.random(self._seed, self.colour)
        self._numbers = itertools.count(_FIRST_OF_THE_STORY)
        self.golden = self._draw("golden", 0).image

    def good_board(self) -> Sample:
        """Another board with no defect. It overwrites the file of the last one."""
        return self._draw("good", next(self._numbers))

    def faulty_board(self) -> Sample:
        """Another board with the new fault alone. It overwrites the file of the last one."""
        return self._draw("new-fault", next(self._numbers), fault=self._fault)

    def test_boards(self, count: int, with_golden: bool) -> list[Sample]:
        """Boards with the usual defects, which no station ever sees."""
        boards = [self._draw(f"test-{n}", n, 5) for n in range(1, count + 1)]
        return [replace(one, golden=self.golden) for one in boards] if with_golden else boards

    def stream(self) -> Iterator[tuple[Sample, bool]]:
        """The line's boards. After the first, some have the new fault, and are not labelled."""
        rng = np.random.default_rng(self._seed)
        for number in itertools.count():
            is_early = number < _SYNTHETIC_AT_ONCE
            if self._fault and not is_early and number % _NEW_FAULT_EVERY == 0:
                yield self._draw("board", _FIRST_OF_THE_STREAM + number, fault=self._fault), False
                continue
            # Far more defects than any real line makes, or the demo would take days.
            faulty = number == 0 or rng.random() < (0.85 if is_early else 0.5)
            defects = int(rng.integers(2, 7)) * faulty
            yield self._draw("board", _FIRST_OF_THE_STREAM + number, defects), True

    def _draw(self, name: str, number: int, defects: int = 0, fault: str | None = None) -> Sample:
        seed = self._seed * 100_000 + number
        image, boxes = render(self._design, self._look, seed, defects, STARTER_CLASSES)
        if fault:
            image, boxes = paint_fault(image, fault, seed)
        path = self._folder / f"site-{self._site + 1}-{name}.jpg"
        path.write_bytes(encode_image(image))
        return Sample(path, boxes)


def synthetic_supply(
    folder: Path, sites: int, seed: int, with_golden: bool, fault: str | None
) -> Supply:
    """Synthetic boards, with a product of its own for each site.

    With a new `fault` to meet, each station is also taught from good boards.
    """
    folder.mkdir()
    products = [DrawnProduct(folder, seed, site, fault) for site in range(sites)]
    has_golden, is_configured = with_golden or bool(fault), with_golden and not fault
    return Supply(
        [
            SiteSupply(one.stream(), _SYNTHETIC_AT_ONCE, one.golden if is_configured else None, one)
            for one in products
        ],
        lambda: [s for one in products for s in one.test_boards(_TEST_BOARDS_A_SITE, has_golden)],
    )


def partitioned_supply(
    samples: Sequence[Sample], sites: int, seed: int, with_golden: bool
) -> Supply:
    """Deal real boards out to the sites at random, and keep a fifth back for testing."""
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
