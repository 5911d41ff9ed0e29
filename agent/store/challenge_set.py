"""The labelled boards that a change to a product is proved on. Clean-up spares their pictures."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from agent.store.images import Images
from agent.store.search import JUDGED_AS
from boards.boxes import Boxes
from service.database import Database

GOOD_SAMPLE = 20

_LABELLED = f"""SELECT id, boards.revision, image, boxes, defects FROM labels CROSS JOIN boards
                ON boards.id = board_id AND boards.revision = labels.revision
                WHERE {JUDGED_AS} = :name AND verdict != 'skipped' AND image IS NOT NULL"""
_FAULTY = f"{_LABELLED} AND boxes != '[]'"
_GOOD = f"""{_LABELLED} AND boxes = '[]' AND unseen_calls = '[]' AND image_hash NOT IN
                (SELECT sha256 FROM good_boards WHERE product = :name AND NOT removed)
            ORDER BY labels.revision DESC LIMIT {GOOD_SAMPLE}"""


@dataclass(frozen=True, eq=False)
class ChallengeBoard:
    """A labelled board. A good one has no `faults`."""

    id: int
    revision: int
    image: Path
    faults: Boxes
    calls: Boxes
    """What the line called when the board came."""


class ChallengeSets:
    """Reads each view's challenge set from its labels, so that the two can never disagree."""

    def __init__(self, database: Database, images: Images) -> None:
        self._database = database
        self._images = images

    def has_faults(self, names: Iterable[str]) -> bool:
        """Whether any of these views has a board that is labelled faulty."""
        return any(self._database.read(f"{_FAULTY} LIMIT 1", {"name": name}) for name in names)

    def of(self, name: str) -> list[ChallengeBoard]:
        """All of a view's faulty boards, and its newest good ones that it is not taught from."""
        return [
            ChallengeBoard(board_id, revision, self._images.path(image), *map(_boxes, boxes))
            for sql in (_FAULTY, _GOOD)
            for board_id, revision, image, *boxes in self._database.read(sql, {"name": name})
        ]


def _boxes(stored: str) -> Boxes:
    return Boxes.from_json(json.loads(stored))
