"""Keeps each product's reference up to date with its good boards, in a child process.

Teaching is due when a product's inputs differ from those on its reference's record.
"""

import logging
import math
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from agent.config import AgentConfig
from agent.products.background_work import BackgroundWork
from agent.products.importing import INCOMING
from agent.products.registry import ProductRegistry
from agent.products.teach_job import TeachJob, TeachResult, run_job
from agent.store import Store
from agent.store.good_boards import StoredGoodBoard
from agent.store.product_edit import ProductEdit
from agent.store.products import Product
from agent.store.references import ReferenceVersion
from boards.errors import DataError
from models.errors import ModelError
from models.folder import ModelFolder
from models.reference import find_backbone
from service.job import JobCancelled, JobFailed, JobInterrupted
from service.memory import release_freed_memory

log = logging.getLogger(__name__)

DEBOUNCE_SECONDS = 2.0
"""A run gives way to changes that come this soon after it starts, so that many uploads make one."""
_START_SECONDS = 0.2
"""Teaching starts after this long a pause in the changes."""
POLL_SECONDS = 5.0
"""How often to look for changes that nobody announces: a lost file, or imported labels."""
_MOST_DELAY_SECONDS = 60.0

_ZONES_CLEARED = (
    "The good boards do not match the earlier golden board, so the zones, the "
    "corrected outline and the known length were cleared. Draw them again."
)
_ZONES_FOLLOW = "The ignore zones now follow the board. Check that they still fit."


@dataclass(frozen=True)
class TeachingStatus:
    """Where a product's teaching stands."""

    state: Literal["none", "waiting", "teaching", "failed", "unproved", "taught"]
    progress: float = 0.0
    problem: str = ""


class Teacher(BackgroundWork[TeachResult]):
    """Teaches one product at a time, the one on the line first."""

    def __init__(
        self,
        config: AgentConfig,
        store: Store,
        products: ProductRegistry,
        live_model: Callable[[], ModelFolder],
    ) -> None:
        super().__init__("Teaching", config.learning.niceness, config.learning.threads)
        self._config = config
        self._store = store
        self._products = products
        self._live_model = live_model
        self._gives_way_until = math.inf

    def retry(self, name: str) -> None:
        """Try a product's failed teaching again."""
        self._failures.forget(name)
        self.wake()

    def status(self, name: str) -> TeachingStatus:
        """Say where a product's teaching stands."""
        if (progress := self._progress_of(name)) is not None:
            return TeachingStatus("teaching", progress)
        job = self._job_for(self._products.get(name))
        if not job.pictures:
            return TeachingStatus("none")
        if not self._is_due(job):
            is_live = self._products.live(name).reference == job.product.reference
            return TeachingStatus("taught" if is_live else "unproved")
        problem = self._failures.problem_with(name, job.inputs)
        return TeachingStatus("failed" if problem else "waiting", problem=problem)

    def problem(self) -> str | None:
        """An alarm's text, when a view of the product on the line cannot be taught.

        It needs no database.
        """
        for view in self._products.views(self._products.active):
            if problem := self._failures.problem(view.name):
                return f"{view.name} could not be taught from its good boards: {problem}"
        return self._errors.problem

    def teach_ahead(
        self, product: Product, pictures: Sequence[StoredGoodBoard]
    ) -> tuple[Product, ReferenceVersion]:
        """Teach settings that are not saved yet, and return them with their new reference.

        Call it inside `ProductRegistry.keeping_files`. Raises `DataError` if teaching fails.
        """
        job = TeachJob(product, tuple(pictures), self._live_model())
        try:
            taught = self._taught(job, is_dropped=lambda: False)
        except (JobFailed, JobInterrupted, ModelError) as error:
            raise DataError(f"{product.name} could not be taught: {error}") from None
        except JobCancelled:
            raise DataError("the station is stopping") from None
        return _with_reference(product, job, taught), taught.version

    def weights_problem(self) -> str:
        """How to get the pretrained weights, if they are missing."""
        try:
            find_backbone(self._config.inspection.backbone)
        except ModelError as error:
            return str(error)
        return ""

    def _step(self) -> None:
        if job := self._next_job():
            self._teach(job)
            self.wake()
        self._distrust_mistaught()
        self._sweep()

    def _pause(self) -> None:
        """Wait for a change, and then for a pause in the changes."""
        self._woken.wait(POLL_SECONDS)
        deadline = time.monotonic() + _MOST_DELAY_SECONDS
        while self._woken.is_set():
            self._woken.clear()
            if self._stop.wait(_START_SECONDS) or time.monotonic() > deadline:
                break

    def _retry_seconds(self, error: Exception) -> float:
        if isinstance(error, JobFailed):  # the same inputs would fail in the same way
            return math.inf
        return POLL_SECONDS if self.weights_problem() else super()._retry_seconds(error)

    def _job_for(self, product: Product) -> TeachJob:
        pictures = tuple(self._store.good_boards.of(product.name))
        return TeachJob(product, pictures, self._live_model())

    def _is_due(self, job: TeachJob) -> bool:
        version = self._store.references.get(job.product.name, job.product.reference)
        if version is None or version.inputs != job.inputs:
            return True
        return self._products.references.is_lost(version.id)

    def _next_job(self) -> TeachJob | None:
        products = self._products
        for product in sorted(
            products.all(), key=lambda p: products.active not in (p.name, p.view_of)
        ):
            job = self._job_for(product)
            if job.pictures and self._is_due(job):
                if self._failures.may_try(product.name, job.inputs):
                    return job
                continue
            self._failures.forget(product.name)
            if product.reference and not job.pictures:
                self._withdraw(product.name)
        return None

    def _withdraw(self, name: str) -> None:
        """Every board behind the reference has been labelled defective, so it must not judge."""
        with self._products.editing:
            if (product := self._products.find(name)) and not self._store.good_boards.of(name):
                self._products.save(product.without_reference())

    def _distrust_mistaught(self) -> None:
        """Stop each reference that learned a defective board, and has no successor on the line."""
        products = self._products
        stuck = [products.live(name) for name in self._failures.subjects if products.find(name)]
        stuck += [one.settings for one in products.baselines.values()]
        versions = (self._store.references.get(one.name, one.reference) for one in stuck)
        is_defective = self._store.good_boards.is_labelled_defective
        self._products.distrusted = frozenset(
            version.id
            for version in filter(None, versions)
            if any(is_defective(one.sha256) for one in version.boards if not one.problem)
        )

    def _teach(self, job: TeachJob) -> None:
        now = time.monotonic()
        # Changes that never pause must not put teaching off for ever.
        latest = min(self._gives_way_until, now + _MOST_DELAY_SECONDS)
        is_dropped = partial(self._is_invalidated, job, min(latest, now + DEBOUNCE_SECONDS))
        self._gives_way_until = math.inf
        with self._attempt(job.product.name, job.inputs):
            try:
                self._adopt(job, self._taught(job, is_dropped))
            except JobCancelled:
                self._gives_way_until = latest
                raise

    def _taught(self, job: TeachJob, is_dropped: Callable[[], bool]) -> TeachResult:
        backbone = find_backbone(self._config.inspection.backbone)
        state_dir, threads = self._store.images.state_dir, self._config.learning.threads
        call = partial(run_job, job, state_dir, backbone, threads)
        return self._in_child(job.product.name, call, is_dropped)

    def _is_invalidated(self, job: TeachJob, gives_way_until: float = -math.inf) -> bool:
        """Whether the job's result would be wrong, or until that time merely incomplete."""
        if (product := self._products.find(job.product.name)) is None:
            return True
        newer, gives_way = self._job_for(product), time.monotonic() < gives_way_until
        return job.is_invalidated_by(newer) or (gives_way and newer.inputs != job.inputs)

    def _adopt(self, job: TeachJob, taught: TeachResult) -> None:
        """The reference is loaded here first, so that no board waits for that."""
        products, version = self._products, taught.version
        if products.references.load(version.id, keep=products.active_references) is None:
            raise ModelError("the new reference cannot be read back; the log has the details")
        with products.editing:
            if self._is_invalidated(job):
                raise JobCancelled
            product = _with_reference(products.get(version.product), job, taught)
            products.apply(ProductEdit([product], references=[version]), "teaching")
        products.preload(products.active)
        log.info("Product %r now has reference %s", version.product, version.id)

    def _sweep(self) -> None:
        """Delete the files that no product uses, with what a killed import left."""
        products = self._products
        with products.editing:
            if products.keeps_files:
                return
            in_use = products.references_in_use
            self._store.references.sweep(in_use)
            self._store.good_boards.sweep()
            shutil.rmtree(self._store.images.path(INCOMING), ignore_errors=True)
            unloaded = products.references.keep_only(in_use)
        if unloaded:
            release_freed_memory()


def _with_reference(product: Product, job: TeachJob, taught: TeachResult) -> Product:
    if job.anchor and not taught.anchored:
        product = replace(
            product, ignore=(), critical=(), outline=None, geometry=None, notice=_ZONES_CLEARED
        )
    elif (product.ignore or product.geometry) and not product.golden:
        product = replace(product, notice=_ZONES_FOLLOW)
    return replace(
        product, from_good_boards=True, reference=taught.version.id, golden=taught.golden
    )
