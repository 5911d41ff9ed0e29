"""Which labelled boards are held out, and which a round trains on."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from agent.learning.port import LearningBoard
from boards.samples import Sample


@dataclass(frozen=True)
class HoldOutSplit:
    training: list[LearningBoard]
    hold_out: list[LearningBoard]


def _hash_fraction(board: LearningBoard) -> float:
    return int.from_bytes(hashlib.sha256(board.key.encode()).digest()[:8]) / 2**64


def split(boards: Iterable[LearningBoard], share: float, max_hold_out: int) -> HoldOutSplit:
    """Divide the boards into those for training and those held out.

    A board's key alone decides its side, so a relabelled or re-run board never crosses over.

    Sampled passes are drawn like any other board. Without them, the hold-out would hold only
    what the live model already finds.
    """
    drawn = sorted(((_hash_fraction(board), board) for board in boards), key=lambda pair: pair[0])
    return HoldOutSplit(
        [board for fraction, board in drawn if fraction >= share],
        [board for fraction, board in drawn if fraction < share][:max_hold_out],
    )


def restrict_to_classes(sample: Sample, classes: Collection[str]) -> Sample:
    """Drop the boxes of names that the model has no class for, so that they are not scored."""
    return replace(sample, boxes=sample.boxes[[name in classes for name in sample.boxes.labels]])


def with_classes(boards: Iterable[LearningBoard], classes: Collection[str]) -> list[LearningBoard]:
    """Drop the boards with a fault of another name, which would be taught as background."""
    return [board for board in boards if set(board.sample.boxes.labels) <= set(classes)]


def for_round(
    boards: Sequence[LearningBoard], learned: int, max_new: int, max_replay: int, seed: int
) -> list[LearningBoard]:
    """The labels saved after revision `learned`, and a class-balanced replay of the others."""
    newest_first = sorted(boards, key=lambda board: -board.revision)
    new = [board for board in newest_first if board.revision > learned][:max_new]
    # With nothing new, a round on schedule must still have something to train on.
    room = max_replay if new else max(max_replay, max_new)
    return new + _replay(newest_first[len(new) :], room, random.Random(seed))


def _replay(boards: Sequence[LearningBoard], limit: int, rng: random.Random) -> list[LearningBoard]:
    """Takes a board of each class in turn. False calls and clean boards each get a turn too."""
    kinds: dict[tuple[str, str], list[int]] = defaultdict(list)
    for index, board in enumerate(boards):
        sample = board.sample
        for label in set(sample.boxes.labels):
            kinds["class", label].append(index)
        if len(sample.false_calls):
            kinds["negative", "false call"].append(index)
        elif not len(sample.boxes):
            kinds["negative", "clean"].append(index)
    queues = [rng.sample(kinds[kind], len(kinds[kind])) for kind in sorted(kinds)]
    rng.shuffle(queues)
    interleaved = (index for turn in zip_longest(*queues) for index in turn if index is not None)
    return [boards[index] for index in list(dict.fromkeys(interleaved))[:limit]]
