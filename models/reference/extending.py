"""Adding a few good boards to a reference of many, without teaching it again.

A few among many hardly move the golden board, the pixel models or the limit, so those stay. The
new boards' features join the bank, their false calls become known, and a confirmed one gets room.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from boards.errors import DataError
from models.detector.detection import Detection
from models.folder import ModelFolder
from models.golden.located import Located
from models.reference.fitting import mark_suspect
from models.reference.good_pictures import GoodPicture
from models.reference.known_calls import KnownCalls
from models.reference.learning import suspect_limit
from models.reference.memory_bank import Coreset
from models.reference.reference import Reference
from models.reference.teaching import calls_on, fingerprint

LEAST_TO_EXTEND = 32
"""With fewer boards, each still adds to the pixel models and to the second look."""
_MOST_ADDED = 0.1
"""Of the boards that set the limit, over all additions since."""


def extended(
    reference: Reference,
    pictures: Sequence[Path],
    model: ModelFolder,
    *,
    confirmed: Collection[Path] = (),
    scale: float | None = None,
    outline: Sequence[tuple[float, float]] | None = None,
    threads: int | None = None,
) -> Reference | None:
    """The reference with those of the `pictures` added that are new. Arguments are as for `teach`.

    None if it takes teaching: when anything else has changed, too many boards are new, or one of
    them would be refused on the line or is a suspect.
    """
    data = reference.data
    if data.settings != fingerprint(outline, scale, model.manifest.detector_id):
        return None
    given = [GoodPicture(path, data.bit_depth, path in confirmed) for path in pictures]
    earlier = {(board.sha256, board.confirmed): board for board in data.boards}
    try:
        keys = [(picture.read_hash(), picture.confirmed) for picture in given]
        new = [picture for picture, key in zip(given, keys, strict=True) if key not in earlier]
        is_superset = earlier.keys() < set(keys) and len(dict(keys)) == len(keys)
        if not is_superset or not _has_room(reference, len(new)):
            return None
        # In the order of their contents, as in teaching.
        new.sort(key=lambda picture: picture.sha256)
        located = [
            Located.admitted(picture.frame(), data.template, data.frame_check, data.scale)
            for picture in new
        ]
    except DataError:
        return None

    coreset, calibration = Coreset.of(data.anomaly_model.bank), data.calibration
    least = suspect_limit(calibration.boards)
    for picture, board in zip(new, located, strict=True):
        description = reference.describe(board.frame.at(data.scale), board.pose)
        compared = reference.compared(description, board.pose)
        if compared.worst >= least:
            if not picture.confirmed:
                return None
            mark_suspect(picture, compared, calibration.boards)
        if picture.confirmed:
            calibration = calibration.tolerating([compared.distances])
        coreset.add(description.features)
    detection = Detection(model, threads)
    calls = [calls_on(detection, model, scale, reference.is_assembled, one) for one in located]
    bank = coreset.finish(data.anomaly_model.bank.reach)[0]
    boards = (
        replace(earlier[key], name=picture.path.name) if key in earlier else picture.outcome()
        for picture, key in zip(given, keys, strict=True)
    )
    changed = replace(
        data,
        id=fingerprint(data.id, [(picture.sha256, picture.confirmed) for picture in new]),
        anchored=True,
        boards=tuple(boards),
        anomaly_model=replace(data.anomaly_model, bank=bank),
        calibration=calibration,
        known_calls=KnownCalls.of([*data.known_calls.by_board(), *calls]),
    )
    return Reference(changed, threads)


def _has_room(reference: Reference, count: int) -> bool:
    calibrated = reference.data.calibration.boards
    taught = sum(not board.problem for board in reference.boards)
    return calibrated >= LEAST_TO_EXTEND and taught + count <= (1 + _MOST_ADDED) * calibrated
