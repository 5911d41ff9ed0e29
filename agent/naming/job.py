"""One pass of learning names, in a child process: compute missing examples, add up, judge.

Each pass starts from the labels as they stand, so its classifier depends on nothing that was
undone, corrected or renamed before.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from agent.learning.line_boards import LineBoards
from agent.naming.gate import NameFinding, judge_names
from agent.products.recipes import StoredRecipe
from agent.store import Store
from agent.store.examples import BoardFeatures
from agent.store.labels import LabelledBoard
from agent.store.products import Product
from boards.errors import DataError
from boards.samples import Sample
from export.classifier import backbone_graph
from models.classifier import Examples, FeatureExtractor, Sums
from models.classifier.storage import read_sums
from models.errors import ModelError
from models.examples import examples_of
from models.folder import Manifest, ModelFolder
from models.inspector import Recipe
from service.job import report_progress

MOST_BOARDS = 200
"""In one pass, so that the names of a large import come into use before all of it is done."""


@dataclass(frozen=True)
class NamingJob:
    """All that the child needs. It reads the labels itself, as there may be many."""

    state_dir: Path
    model: ModelFolder
    contributed: Sums
    """This station's share of the model's sums."""
    weights: Path | None
    """The backbone's, unless the model has a classifier and so a backbone of its own."""
    after_revision: int | None
    """Compute only the examples of the labels that people saved after this one. None for all."""


@dataclass(frozen=True)
class Learnt:
    """The outcome of a pass."""

    classifier: str = ""
    """Its id in the archive. It is empty if there is no example, here or in the model."""
    changes_names: bool = False
    """False if the model alone names every call as this classifier would."""
    names: tuple[NameFinding, ...] = ()
    pending: int = 0
    """The boards whose examples are still to be computed, or to be computed again."""
    unusable: int = 0
    why_unusable: str = ""
    """For the newest of those boards."""


def seen_with(product: Product) -> list[object]:
    """The settings that decide a product's examples. A new detector alone changes none of them."""
    is_taught = bool(product.reference)
    return [product.golden, is_taught, product.scale, product.ignore, product.false_rejects]


def run_job(job: NamingJob) -> Learnt:
    """Compute the examples that are missing, and fit a classifier to all of them.

    Each board's examples are saved as they are computed, so a cancelled pass loses nothing.
    """
    with closing(Store(job.state_dir)) as store:
        backbone = backbone_graph(job.model, job.weights)
        boards = store.examples.faulty_boards()
        store.examples.keep_only(board.sample for board in boards)
        features, pending = _updated(job, store, boards, FeatureExtractor(backbone, 1))
        own = Examples.join(one.named(board.sample) for board, one in features.items())
        unusable = [(board, one.problem) for board, one in features.items() if one.problem]
        why = next((f"{board.serial or board.source}: {cause}" for board, cause in unusable), "")
        learnt = _fitted(job, store, own, backbone)
        return replace(learnt, pending=pending, unusable=len(unusable), why_unusable=why)


def _fitted(job: NamingJob, store: Store, own: Examples, backbone: bytes) -> Learnt:
    released = read_sums(job.model)
    today = {name: store.names.current(name) for name in released.names}
    sums, findings = judge_names((released - job.contributed).renamed(today), own)
    used = [one.name for one in findings if one.state == "in_use"]
    # If no example is left, the model's own sums are stored with no name in use, so that its
    # classifier stops naming calls.
    if not (sums := sums if sums.names else released).names:
        return Learnt()
    is_the_models = sums == released and len(used) == len(sums.names)
    changes_names = bool(used or released.names) and not is_the_models
    return Learnt(store.classifiers.add(sums, used, backbone), changes_names, tuple(findings))


def _updated(
    job: NamingJob, store: Store, boards: Sequence[LabelledBoard], extractor: FeatureExtractor
) -> tuple[dict[LabelledBoard, BoardFeatures], int]:
    """The features of each board that has some, and how many boards are left for another pass."""
    recipes = {one.name: StoredRecipe.of(one, store) for one in store.products.all()}
    on_the_line = LineBoards.of((board.sample for board in boards), recipes).samples
    samples, manifest = dict(zip(boards, on_the_line, strict=True)), job.model.manifest
    wanted = {board: _fingerprint(sample, recipes, manifest) for board, sample in samples.items()}
    features = {board: one for board in boards if (one := store.examples.read(board.sample))}
    due = [one for one in boards if one not in features or features[one].recipe != wanted[one]]
    chosen = sorted(due, key=features.__contains__)
    if (after := job.after_revision) is not None:
        chosen = [one for one in chosen if one.revision > after and one.verdict != "imported"]
    pending = len(due)
    for board, recipe in _with_recipes(chosen[:MOST_BOARDS], samples, recipes):
        problems: list[str] = []
        made = examples_of([samples[board]], manifest.scale_for, extractor, recipe, problems)
        vectors = Examples.join(made).vectors
        # Keep the earlier examples of a board whose picture is gone, or no longer fits its product.
        if problems and board in features:
            vectors = features[board].vectors
        cause = "" if len(vectors) else problems[0].partition(" is left out: ")[2]
        features[board] = BoardFeatures(vectors, wanted[board], cause)
        store.examples.write(board.sample, features[board])
        report_progress(pending := pending - 1)
    return {board: features[board] for board in boards if board in features}, pending


def _fingerprint(sample: Sample, recipes: Mapping[str, StoredRecipe], model: Manifest) -> str:
    settings = seen_with(recipes[sample.group].product) if sample.group else []
    parts = [settings, sample.scale, model.scale, model.framing.model_dump()]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def _with_recipes(
    boards: Sequence[LabelledBoard],
    samples: Mapping[LabelledBoard, Sample],
    recipes: Mapping[str, StoredRecipe],
) -> Iterator[tuple[LabelledBoard, Recipe | None]]:
    """One product's reference is in memory at a time. A board of no product has no recipe."""

    def product_of(board: LabelledBoard) -> str:
        return samples[board].group

    for name, its_boards in groupby(sorted(boards, key=product_of), product_of):
        try:
            recipe = recipes[name].open(1) if name else None
        except (DataError, ModelError):  # its boards wait until the product is taught again
            continue
        yield from ((board, recipe) for board in its_boards)
