"""What makes a station's labelled boards look better than its line, and by how much."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from agent.store import Store
from agent.store.labels import LabelledBoard
from models.errors import ModelError
from models.folder import ModelFolder


def trained_on(
    store: Store, boards: Sequence[LabelledBoard], live: ModelFolder, first: Path
) -> set[str]:
    """The hashes of the boards that the live detector may have learnt from at this station.

    Those are all that had a label when it first went live: the held-out ones set its thresholds.
    The `first` model, which the config names, has learnt nothing here.
    """
    with suppress(ModelError):
        if ModelFolder.open(first).manifest.detector_id == live.manifest.detector_id:
            return set()
    since = store.models.first_live(live.manifest.detector_id)
    earlier = (one.board_id for one in boards if store.labels.log(one.board_id)[0].time < since)
    return {board.image_hash or "" for board in map(store.boards.get, earlier) if board}


def unseen_escapes(passes: int, boards: Sequence[LabelledBoard]) -> int:
    """The most defective boards, with 95% confidence, among the `passes` that have no label.

    Only the passes that chance picked for review tell of those. Others looked doubtful.
    """
    from models.evaluation.bounds import Rate  # it loads SciPy

    reviewed = [one for one in boards if one.verdict == "pass"]
    sampled = [bool(len(one.sample.boxes)) for one in reviewed if one.sampled_pass]
    return math.ceil(max(passes - len(reviewed), 0) * Rate(sum(sampled), len(sampled)).upper_bound)
