"""Keeps each product's reference up to date with its good boards, in a child process.

There is no queue. Teaching is due when a product's inputs differ from those on its reference's
record, so a restart forgets nothing.
"""

import logging
import math
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from agent.config import AgentConfig
from agent.error_boundary import ErrorBoundary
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
from service.job import JobCancelled, JobFailed, JobInterrupted, Worker
from service.memory import release_freed_memory

log = logging.getLogger(__name__)

DEBOUNCE_SECONDS = 2.0
"""A run gives way to changes that come this soon after it starts, so that many uploads make one."""
_START_SECONDS = 0.2
"""Teaching starts after this long a pause in the changes."""
POLL_SECONDS = 5.0
"""How often to look for changes that nobody announces: a lost file, or imported labels."""
_MOST_DELAY_SECONDS = 60.0
_RETRY_SECONDS = 60.0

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


@dataclass(frozen=True)
class _Failure:
    inputs: str
    message: str
    retry_at: float


class Teacher:
    """Teaches one product at a time, the one on the line first."""

    def __init__(
        self,
        config: AgentConfig,
        store: Store,
        products: ProductRegistry,
        live_model: Callable[[], ModelFolder],
    ) -> None:
        self._config = config
        self._store = store
        self._products = products
        self._live_model = live_model
        self._failures: dict[str, _Failure] = {}
        self._worker = Worker[str, TeachResult](config.learning.niceness, config.learning.threads)
        self._errors = ErrorBoundary("Teaching")
        self._gives_way_until = math.inf
        self._changed = threading.Event()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="teaching", daemon=True)

    def start(self) -> None:
        """Begin with whatever was left undone."""
        self.wake()
        self._thread.start()

    def stop(self) -> None:
        """End the thread. A running job is dropped, and is due again at the next start."""
        self._stop.set()
        self.wake()
        self._thread.join(2)

    def wake(self) -> None:
        """Say that good boards, an outline, a scale or the model may have changed."""
        self._changed.set()

    def retry(self, name: str) -> None:
        """Try a product's failed teaching again."""
        self._failures.pop(name, None)
        self.wake()

    def status(self, name: str) -> TeachingStatus:
        """Say where a product's teaching stands."""
        if (run := self._worker.status()) and run.key == name:
            return TeachingStatus("teaching", run.progress or 0.0)
        job = self._job_for(self._products.get(name))
        if not job.pictures:
            return TeachingStatus("none")
        if not self._is_due(job):
            is_live = self._products.live(name).reference == job.product.reference
            return TeachingStatus("taught" if is_live else "unproved")
        if failure := self._failure_of(job):
            return TeachingStatus("failed", problem=failure.message)
        return TeachingStatus("waiting")

    def problem(self) -> str | None:
        """An alarm's text, when a view of the product on the line cannot be taught.

        It needs no database.
        """
        for view in self._products.views(self._products.active):
            if failure := self._failures.get(view.name):
                return f"{view.name} could not be taught from its good boards: {failure.message}"
        return self._errors.problem

    def teach_ahead(
        self, product: Product, pictures: Sequence[StoredGoodBoard]
    ) -> tuple[Product, ReferenceVersion]:
        """Teach settings that are not saved yet, and return them with their new reference.

        Call it inside `ProductRegistry.keeping_files`. Raises `DataError` if teaching fails.
        """
        job = TeachJob(product, tuple(pictures), self._live_model())
        try:
            backbone = find_backbone(self._config.inspection.backbone)
            taught = self._in_child(job, backbone, is_dropped=lambda: False)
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

    def _run(self) -> None:
        while self._debounce():
            with self._errors, suppress(sqlite3.Error):  # the disk alarm reports database faults
                if job := self._next_job():
                    self._teach(job)
                    self.wake()
                self._distrust_mistaught()
                self._sweep()

    def _debounce(self) -> bool:
        """False when the station stops."""
        self._changed.wait(POLL_SECONDS)
        deadline = time.monotonic() + _MOST_DELAY_SECONDS
        while self._changed.is_set():
            self._changed.clear()
            if self._stop.wait(_START_SECONDS) or time.monotonic() > deadline:
                break
        return not self._stop.is_set()

    def _job_for(self, product: Product) -> TeachJob:
        pictures = tuple(self._store.good_boards.of(product.name))
        return TeachJob(product, pictures, self._live_model())

    def _is_due(self, job: TeachJob) -> bool:
        version = self._store.references.get(job.product.name, job.product.reference)
        if version is None or version.inputs != job.inputs:
            return True
        return self._products.references.is_lost(version.id)

    def _failure_of(self, job: TeachJob) -> _Failure | None:
        failure = self._failures.get(job.product.name)
        return failure if failure and failure.inputs == job.inputs else None

    def _next_job(self) -> TeachJob | None:
        products = self._products
        for product in sorted(
            products.all(), key=lambda p: products.active not in (p.name, p.view_of)
        ):
            job = self._job_for(product)
            if job.pictures and self._is_due(job):
                failure = self._failure_of(job)
                if failure is None or failure.retry_at <= time.monotonic():
                    return job
                continue
            self._failures.pop(product.name, None)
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
        stuck = [products.live(name) for name in {*self._failures} if products.find(name)]
        stuck += [one.settings for one in products.baselines.values()]
        versions = (self._store.references.get(one.name, one.reference) for one in stuck)
        is_defective = self._store.good_boards.is_labelled_defective
        self._products.distrusted = frozenset(
            version.id
            for version in filter(None, versions)
            if any(is_defective(one.sha256) for one in version.boards if not one.problem)
        )

    def _teach(self, job: TeachJob) -> None:
        try:
            backbone = find_backbone(self._config.inspection.backbone)
        except ModelError as error:
            self._fail(job, error, retry_seconds=POLL_SECONDS)
            return
        now = time.monotonic()
        # Changes that never pause must not put teaching off for ever.
        latest = min(self._gives_way_until, now + _MOST_DELAY_SECONDS)
        is_dropped = partial(self._is_invalidated, job, min(latest, now + DEBOUNCE_SECONDS))
        self._gives_way_until = math.inf
        try:
            self._adopt(job, self._in_child(job, backbone, is_dropped))
        except JobCancelled:
            self._gives_way_until = latest
        except JobFailed as error:  # the same inputs would fail in the same way
            self._fail(job, error, retry_seconds=math.inf)
        except (JobInterrupted, ModelError, OSError, sqlite3.Error) as error:
            self._fail(job, error, _RETRY_SECONDS)

    def _fail(self, job: TeachJob, error: Exception, retry_seconds: float) -> None:
        name, before = job.product.name, self._failure_of(job)
        if before is None or before.message != str(error):
            log.warning("Teaching %r failed: %s", name, error)
        self._failures[name] = _Failure(job.inputs, str(error), time.monotonic() + retry_seconds)

    def _in_child(
        self, job: TeachJob, backbone: Path, is_dropped: Callable[[], bool]
    ) -> TeachResult:
        state_dir, threads = self._store.images.state_dir, self._config.learning.threads
        call = partial(run_job, job, state_dir, backbone, threads)
        return self._worker.run(job.product.name, call, lambda: self._stop.is_set() or is_dropped())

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
                return
            product = _with_reference(products.get(version.product), job, taught)
            products.apply(ProductEdit([product], references=[version]), "teaching")
        products.preload(products.active)
        self._failures.pop(version.product, None)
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
