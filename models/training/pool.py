"""A shuffle buffer of decoded boards, so that memory does not grow with the data."""

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from boards.boxes import Boxes
from boards.errors import DataError
from boards.images import Image
from boards.samples import Sample
from models.detector.detector import COARSE, LARGE_PIXELS, coarse
from models.errors import ModelError
from models.frame import Frame
from models.recipe import Recipe

log = logging.getLogger(__name__)

POOL_BYTES = 350_000_000
_LONGEST_FINE = 120


@dataclass(eq=False)
class ScaledBoard:
    """A board as one pass of the detector sees it."""

    image: Image
    golden: Image | None
    boxes: Boxes
    ignored: Boxes
    """Defects that belong to the other pass: neither right nor wrong to call here."""
    annotated_classes: frozenset[str] | None
    false_calls: Boxes


@dataclass(frozen=True, eq=False)
class PooledBoard:
    """A labelled board as the detector's fine pass sees it, and its coarse pass if it has one."""

    fine: ScaledBoard
    coarse: tuple[ScaledBoard, ...] = ()

    @property
    def views(self) -> tuple[ScaledBoard, ...]:
        return self.fine, *self.coarse

    @property
    def nbytes(self) -> int:
        return sum(v.image.nbytes * (1 if v.golden is None else 2) for v in self.views)


class BoardPool:
    """Holds up to `max_bytes` of boards. The others wait for a `swap`."""

    def __init__(
        self,
        samples: Sequence[Sample],
        scale: float,
        rng: np.random.Generator,
        with_golden: bool,
        max_bytes: int = POOL_BYTES,
        two_pass: bool = True,
    ) -> None:
        self.two_pass = two_pass
        self._samples, self._scale, self._with_golden = samples, scale, with_golden
        self._max_bytes = max_bytes
        self._waiting = deque(rng.permutation(len(samples)).tolist())
        self._held: deque[int] = deque()
        self._unaligned: set[int] = set()
        self._recipe_in = lru_cache(maxsize=8)(Recipe.of_file)
        self._bytes = 0
        self.boards: deque[PooledBoard] = deque()
        while self._waiting and self._bytes < max_bytes:
            self._admit()
        if not self.boards:
            raise DataError("there is no readable labelled board to train on")

    def swap(self) -> bool:
        """Swap the oldest board for one that waits, and say whether any did."""
        if not self._waiting:
            return False
        self._admit()
        while self._bytes > self._max_bytes and len(self.boards) > 1:
            self._bytes -= self.boards.popleft().nbytes
            self._waiting.append(self._held.popleft())
        return True

    def _admit(self) -> None:
        index = self._waiting.popleft()
        try:
            board = self._load(index)
        except DataError as error:
            log.warning("left out of training: %s", error)
            return
        self.boards.append(board)
        self._held.append(index)
        self._bytes += board.nbytes

    def _load(self, index: int) -> PooledBoard:
        sample = self._samples[index]
        scale = sample.scale or self._scale
        frame = Frame.of_file(sample.image)
        image, golden = np.ascontiguousarray(frame.at(scale)), self._golden_for(index, frame, scale)
        boxes, cleared = sample.boxes.moved(scale), sample.false_calls.moved(scale)
        if not self.two_pass:
            return PooledBoard(
                ScaledBoard(image, golden, boxes, Boxes.of(), sample.annotated_classes, cleared)
            )
        longest = boxes.sizes_wh.max(axis=1)
        fits, large = longest <= _LONGEST_FINE, longest >= LARGE_PIXELS
        borderline = ~large & (longest >= LARGE_PIXELS * 0.7)
        small = boxes.moved(1 / COARSE)
        fine = ScaledBoard(
            image, golden, boxes[fits], boxes[~fits], sample.annotated_classes, cleared
        )
        shrunk = ScaledBoard(
            coarse(image),
            None if golden is None else coarse(golden),
            small[large],
            small[borderline],
            sample.annotated_classes,
            cleared[cleared.sizes_wh.max(axis=1) >= LARGE_PIXELS].moved(1 / COARSE),
        )
        return PooledBoard(fine, (shrunk,))

    def _golden_for(self, index: int, frame: Frame, scale: float) -> Image | None:
        """Laid over the frame as the line would lay it."""
        sample = self._samples[index]
        if not (self._with_golden and sample.golden) or index in self._unaligned:
            return None
        try:
            board = self._recipe_in(sample.golden).locate(frame, scale)
        except (DataError, ModelError) as error:
            log.warning("%s trains without its golden board: %s", sample.image, error)
            self._unaligned.add(index)
            return None
        return board.golden_at(scale) if board else None
