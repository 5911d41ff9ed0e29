"""One run of teaching: what goes into it, and the work that the child process does."""

import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from agent.store.good_boards import StoredGoodBoard
from agent.store.images import Images, encoded
from agent.store.products import Product
from agent.store.references import ReferenceVersion, TaughtBoard, reference_path, variation_path
from boards.errors import DataError
from boards.images import encode_image
from fileio.atomic import write_atomically
from models.errors import ModelError
from models.folder import ModelFolder
from models.reference import Reference, teach
from models.reference.extending import LEAST_TO_EXTEND, extended
from models.reference.storage import FORMAT_VERSION
from service.job import report_progress


@dataclass(frozen=True)
class TeachJob:
    """A product, its good boards and the live model, as they were at one moment."""

    product: Product
    pictures: tuple[StoredGoodBoard, ...]
    model: ModelFolder

    @property
    def inputs(self) -> str:
        """A fingerprint of everything whose change calls for teaching again."""
        product, hashes = self.product, [(one.sha256, one.confirmed) for one in self.pictures]
        parts = [
            FORMAT_VERSION,
            hashes,
            product.outline,
            product.scale,
            self.model.manifest.detector_id,
        ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    @property
    def anchor(self) -> str | None:
        """The golden board whose pixels the result must keep, as something is drawn on them."""
        return self.product.golden if self.product.is_drawn_on else None

    def is_invalidated_by(self, newer: "TeachJob") -> bool:
        """Whether this job's result would be wrong now, and not merely incomplete.

        More good boards or a new model let a job finish. Otherwise a technician who adds boards
        faster than they are taught would never see a result.
        """
        then, now = self.product, newer.product
        return (
            not _as_added(self.pictures) <= _as_added(newer.pictures)
            or (then.outline, then.scale) != (now.outline, now.scale)
            or then.reference != now.reference  # an import or a restore has replaced it
            or newer.anchor not in (None, self.anchor)
        )


@dataclass(frozen=True)
class TeachResult:
    """A finished job. Its files are on disk, but the product does not use them yet."""

    version: ReferenceVersion
    golden: str
    anchored: bool


def run_job(job: TeachJob, state_dir: Path, backbone: Path, threads: int) -> TeachResult:
    """Runs in the child process, which also writes the large files."""
    images = Images(state_dir)
    try:
        reference = _taught(job, images, backbone, threads)
    except DataError as error:
        raise DataError(_with_names(str(error), job, images)) from None
    write_atomically(reference_path(state_dir, reference.id), reference.to_bytes())
    variation = encode_image(reference.variation_map())
    write_atomically(variation_path(state_dir, reference.id), variation)
    golden = images.add_golden(encoded(reference.golden_picture()))
    pictures = {Path(picture.image).name: picture for picture in job.pictures}
    boards = tuple(
        TaughtBoard(
            pictures[board.name].sha256,
            pictures[board.name].name,
            bool(board.unusual),
            board.problem and _with_names(board.problem, job, images),
            pictures[board.name].confirmed,
            board.places,
        )
        for board in reference.boards
    )
    outline = tuple((float(x), float(y)) for x, y in reference.outline)
    version = ReferenceVersion(
        job.product.name, reference.id, time.time(), reference.model, job.inputs, outline, boards
    )
    return TeachResult(version, golden, reference.anchored)


def _taught(job: TeachJob, images: Images, backbone: Path, threads: int) -> Reference:
    """The product's reference with the new boards added where that will do, or else a new one."""
    product, pictures = job.product, [images.path(picture.image) for picture in job.pictures]
    options: dict[str, Any] = {
        "confirmed": [images.path(one.image) for one in job.pictures if one.confirmed],
        "scale": product.scale,
        "outline": product.outline,
        "threads": threads,
    }
    if product.reference and len(pictures) > LEAST_TO_EXTEND:
        with suppress(ModelError):  # a lost or damaged file is taught again
            earlier = Reference.open(reference_path(images.state_dir, product.reference), threads)
            if reference := extended(earlier, pictures, job.model, **options):
                return reference
    anchor = images.golden_path(job.anchor) if job.anchor else None
    return teach(pictures, backbone, job.model, anchor=anchor, progress=report_progress, **options)


def _as_added(pictures: Iterable[StoredGoodBoard]) -> set[StoredGoodBoard]:
    """Confirming a board only adds to what is taught, as a new board does."""
    return {replace(picture, confirmed=False) for picture in pictures}


def _with_names(message: str, job: TeachJob, images: Images) -> str:
    """Files are named by their hash, which means nothing to the person who added them."""
    for picture in job.pictures:
        path = images.path(picture.image)
        message = message.replace(str(path), picture.name).replace(path.name, picture.name)
    return message
