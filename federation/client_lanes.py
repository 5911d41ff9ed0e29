"""The three things that a site does side by side: install, work on the detector, and pool sums.

Each lane takes in the aggregator's messages, collects its job when that ends, and starts the next.
Only the protocol's thread calls them.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from federation.client_state import Assignment, ClientState, position_of
from federation.errors import FederationError
from federation.job_slot import JobSlot
from federation.jobs import JOB_NAMES, SiteJob, reason_to_decline, run_job
from federation.privacy.session import SitePolicy
from federation.privacy.site import SiteSums
from federation.wire.blobs import BlobStore
from federation.wire.endpoint import Endpoint
from federation.wire.fields import Blob, Lane
from federation.wire.messages import Release, Reply, Task, subject_of
from federation.wire.secure_messages import SumRequest
from federation.worker import DetectorWorker, NamingWorker, TaskDeclined, TaskResult
from fileio.state_file import StateFile

log = logging.getLogger(__name__)

TRIES = 3


@dataclass
class SiteContext:
    """What a site's lanes share. `sweep` deletes the files that none of them needs any more."""

    name: str
    worker: DetectorWorker
    naming: NamingWorker
    store: BlobStore
    state: StateFile[ClientState]
    max_bytes: int
    policy: SitePolicy
    sweep: Callable[[], None]


class _Lane:
    def __init__(self, site: SiteContext, endpoint: Endpoint) -> None:
        self._site, self._endpoint = site, endpoint
        self.slot = JobSlot()

    def _declines(self, job: SiteJob) -> str | None:
        """Why the site will not do the job, which is then its problem too."""
        if reason := reason_to_decline(job, self._site.max_bytes, self._site.policy):
            self.slot.problem = f"The aggregator's {JOB_NAMES[type(job)]}: {reason}"
        return reason

    def _begin(self, job: SiteJob, waits: bool = False) -> None:
        """Fetch a job's files, and once they are there start it, unless it `waits`."""
        site = self._site
        missing = [blob for blob in job.blobs if not site.store.has(blob)]
        for blob in missing:
            self._endpoint.fetch(site.name, blob)
        if self.slot.is_free and not (missing or waits):
            work = partial(run_job, job, site.worker, site.naming)
            self.slot.start(job, work, self._endpoint.wake)

    def _fail(self, job: SiteJob, error: Exception) -> None:
        self.slot.fail(f"Work on the aggregator's {JOB_NAMES[type(job)]} failed: {error}")
        log.warning("%s", self.slot.problem)


class ReleaseLane(_Lane):
    """Installs the newest release. One that fails or is too large stays pending."""

    def receive(self, release: Release) -> None:
        """Make a release the one to install, unless a later one is known."""
        known = self._site.state.value.release
        if known is None or release.sequence > known.sequence:
            self._site.state.change(release=release)
            self.slot.forget_failures()
        elif release != known:
            self._endpoint.reject(f"release {release.sequence} is not after {known.sequence}")

    def collect(self) -> None:
        """Record the release as handled, if installing it has ended."""
        release = self._site.state.value.release
        if not ((outcome := self.slot.finished(release)) and release):
            return
        try:
            outcome.result()
        except Exception as error:
            self._fail(release, error)
            return
        self._site.state.change(handled_release=release.sequence)
        self.slot.problem = None
        self.slot.forget_failures()
        self._site.sweep()

    def start(self) -> bool:
        """Go on with a pending release, and say whether training should wait for it."""
        release, handled = self._site.state.value.release, self._site.state.value.handled_release
        if release is None or release.sequence <= handled or self._declines(release):
            return False
        self._begin(release)
        # A release that keeps failing must not keep the site out of rounds.
        return not self.slot.failures


class TaskLane(_Lane):
    """Does the tasks of one kind of round, and keeps each reply until its stage is over."""

    def __init__(
        self,
        site: SiteContext,
        endpoint: Endpoint,
        lane: Lane,
        keys: tuple[Ed25519PrivateKey, bytes],
    ) -> None:
        super().__init__(site, endpoint)
        self._lane = lane
        self.sums = SiteSums(
            site.name,
            keys,
            site.policy,
            site.store,
            site.state.value.confirmed_sums,
            lambda confirmed: site.state.change(confirmed_sums=confirmed),
        )

    @property
    def _assigned(self) -> Assignment:
        return self._site.state.value.of(self._lane)

    @property
    def offered_blobs(self) -> list[Blob]:
        """The files that the aggregator may fetch."""
        reply = self._assigned.reply
        return [*self.sums.blobs, *([reply.blob] if reply and reply.blob else [])]

    def receive(self, task: Task) -> None:
        """Take on a new task, or repeat the reply to the present one."""
        assigned, reply = self._assigned, self._assigned.reply
        if position_of(task) > assigned.reached:
            self._assign(task=task, reply=None, reached=position_of(task))
        elif task != assigned.task:
            self._endpoint.reject(f"a task of round {task.round} is stale")
        elif reply and reply.blob and not self._is_intact(reply.blob):
            self._assign(reply=None)
        elif reply:
            self._endpoint.send(self._site.name, reply)

    def answer(self, request: SumRequest) -> None:
        """Answer one step of the present task's secure sum."""
        task = self._assigned.task
        if task and (task.round, task.stage) == (request.round, request.stage):
            self._forget_stale_secrets()
            self._endpoint.send(self._site.name, self.sums.respond(request))

    def drop_task(self) -> None:
        """Forget the task, as the aggregator no longer waits for it."""
        self._assign(task=None, reply=None)

    def collect(self) -> None:
        """Reply to the task, if its job has ended."""
        self._forget_stale_secrets()
        task = self._assigned.task
        if not ((outcome := self.slot.finished(task)) and task):
            return
        try:
            result = outcome.result()
            assert result
            secure = self._begin_sum(task, result) if task.secure else {}
        except TaskDeclined as refusal:
            self._reply(task, str(refusal))
        except Exception as error:
            self._fail(task, error)
            if self.slot.failures >= TRIES:
                # The error's own text stays here, as it may name a board.
                self._reply(task, "the work failed at the site; its log has the cause")
        else:
            self.slot.problem = None
            self._reply(task, contribution=result.contribution, **(secure or self._plain(result)))

    def start(self, waits: bool = False) -> None:
        """Go on with a task that has no reply yet. While it `waits`, only its files are fetched."""
        if (task := self._assigned.task) and not self._assigned.reply:
            if reason := self._declines(task):
                self._reply(task, reason)
            else:
                self._begin(task, waits)

    def _begin_sum(self, task: Task, result: TaskResult) -> dict[str, Any]:
        """The reply's fields in a secure sum, where the site's keys replace result and counts."""
        session = self.sums.begin(task, result, self._site.worker.status().label_revision)
        return {"advert": session.advert, "strangers": session.strangers}

    def _plain(self, result: TaskResult) -> dict[str, Any]:
        blob = self._site.store.put(result.data)
        return {"blob": blob, "samples": result.samples, "steps": result.steps}

    def _reply(self, task: Task, reason: str = "", **fields: Any) -> None:
        model, subject = subject_of(task)
        reply = Reply(
            round=task.round,
            stage=task.stage,
            fingerprint=model,
            subject=subject,
            reason=reason[:500],
            **fields,
        )
        self._assign(reply=reply)
        self._endpoint.send(self._site.name, reply)
        self._site.sweep()

    def _assign(self, **changes: object) -> None:
        self._site.state.save(self._site.state.value.assigned(self._lane, **changes))
        self.slot.forget_failures()

    def _forget_stale_secrets(self) -> None:
        if not self.sums.has_secrets_for(self._assigned.task):
            self.sums.forget()

    def _is_intact(self, blob: Blob) -> bool:
        try:
            return bool(self._site.store.read(blob))
        except FederationError:
            return False
