"""A site's end of the protocol, for any model. The work itself is a `Worker`'s."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from paho.mqtt import client as mqtt
from pydantic import BaseModel, ValidationError

from federation.errors import FederationError
from federation.tensors import fingerprint
from federation.wire.blobs import BlobStore, commit_file
from federation.wire.endpoint import Endpoint
from federation.wire.link import Link
from federation.wire.messages import (
    Answer,
    Blob,
    Bulletin,
    Message,
    Order,
    Release,
    Status,
    Trial,
    subject_of,
)
from federation.wire.topics import Topics
from federation.worker import Decline, Result, Worker

log = logging.getLogger(__name__)

TRIES = 3
RETRY_SECONDS = 2.0
STAGES = ("training", "judging")


class _Memory(BaseModel):
    format_version: Literal[1] = 1
    aggregator_key: str = ""
    release: Release | None = None
    considered: int = 0
    task: Order | Trial | None = None
    answer: Answer | None = None
    reached: tuple[int, int] = (0, 0)
    """The latest round and stage. Earlier tasks are stale, or replayed."""


def _place(task: Order | Trial) -> tuple[int, int]:
    return task.round, STAGES.index(task.stage)


class Member:
    """Nothing here counts on any one message: the aggregator repeats whatever is still undone."""

    def __init__(
        self, name: str, worker: Worker, store: BlobStore, file: Path, max_bytes: int
    ) -> None:
        self._store = store
        self._name = name
        self._worker = worker
        self._file = file
        self._max_bytes = max_bytes
        try:
            self._memory = _Memory.model_validate_json(file.read_bytes())
        except FileNotFoundError:
            self._memory = _Memory()
        except ValidationError:
            log.error("%s is damaged; starting afresh from what the aggregator sends", file)
            self._memory = _Memory()
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="learning-work")
        self._running: tuple[Message, Future[Result | None], threading.Event] | None = None
        self._failures = 0
        self._retry_at = self._report_at = 0.0
        self._connections = 0
        self._reported: Status | None = None
        self.heard_at: float | None = None
        """When the aggregator last spoke, by `time.monotonic`."""
        self._fault: str | None = None
        self._work_problem: str | None = None

    @property
    def problem(self) -> str | None:
        return self._fault or self._work_problem

    def connect(
        self,
        client: mqtt.Client,
        topics: Topics,
        key: Ed25519PrivateKey,
        aggregator_key: Ed25519PublicKey,
    ) -> Endpoint:
        """Before `run`. Another aggregator's key means another federation, with its own numbers."""
        identity = aggregator_key.public_bytes_raw().hex()
        if self._memory.aggregator_key != identity:
            self._memory = _Memory(aggregator_key=identity)
        self._endpoint = Endpoint(
            Link(client, topics.of("down", self._name, "+")),
            topics,
            self._store,
            sends="up",
            key=key,
            sender_key={self._name: aggregator_key}.get,
            may_serve=self._may_serve,
        )
        return self._endpoint

    def _may_serve(self, _site: str, digest: str) -> bool:
        answer = self._memory.answer
        return bool(answer and answer.blob and answer.blob.sha256 == digest)

    def consider_again(self) -> None:
        """Before `run`, for a site that has lost its copy of the release."""
        self._memory = self._memory.model_copy(update={"considered": 0})

    def run(self, stop: threading.Event) -> None:
        endpoint = self._endpoint
        endpoint.link.start()
        while not stop.is_set():
            try:
                self._step()
                self._fault = None
                endpoint.wait(0.5)
            except Exception as error:
                log.exception("Federation failed for now; inspection goes on")
                self._fault = f"Federation failed: {error}"
                stop.wait(5)
        if self._running:
            self._running[2].set()
        if self._reported:
            endpoint.send(self._name, self._reported.model_copy(update={"online": False}))
        self._executor.shutdown()
        endpoint.link.stop()

    def _step(self) -> None:
        for _, message in self._endpoint.receive():
            if isinstance(message, Release):
                self._on_release(message)
            elif isinstance(message, Order | Trial):
                self._on_task(message)
            elif isinstance(message, Bulletin):
                self._on_bulletin(message)
        self._collect()
        self._start_work()
        self._report()
        self._endpoint.flush()

    def _remember(self, **changes: object) -> None:
        memory = self._memory.model_copy(update=changes)
        partial_file = self._file.with_suffix(".part")
        partial_file.write_text(memory.model_dump_json())
        commit_file(partial_file, self._file)
        self._memory, self._failures, self._retry_at = memory, 0, 0.0

    def _on_release(self, release: Release) -> None:
        known = self._memory.release
        if known and release.sequence <= known.sequence:
            if release != known:
                self._endpoint.reject(f"release {release.sequence} is not after {known.sequence}")
            return
        self._remember(release=release)

    def _on_task(self, task: Order | Trial) -> None:
        memory = self._memory
        if _place(task) > memory.reached:
            self._remember(task=task, answer=None, reached=_place(task))
        elif task != memory.task:
            self._endpoint.reject(f"a task of round {task.round} is stale")
        elif memory.answer and memory.answer.blob and not self._intact(memory.answer.blob):
            self._remember(answer=None)
        elif memory.answer:
            self._endpoint.send(self._name, memory.answer)

    def _intact(self, blob: Blob) -> bool:
        try:
            return bool(self._store.read(blob))
        except FederationError:
            return False

    def _on_bulletin(self, bulletin: Bulletin) -> None:
        self.heard_at = time.monotonic()
        if bulletin.roll_call:
            self._report_at = 0.0
        if bulletin.round < self._memory.reached[0]:
            return
        self._worker.hear(bulletin.news)
        task = self._memory.task
        if task is None or (bulletin.round, bulletin.stage) == (task.round, task.stage):
            return
        ended = any(news.round == task.round and news.outcome for news in bulletin.news)
        if ended or bulletin.round > task.round or task.stage == "training":
            self._remember(task=None, answer=None)

    def _collect(self) -> None:
        if self._running is None:
            return
        (job, future, cancelled), memory = self._running, self._memory
        if job not in (memory.task, memory.release):
            cancelled.set()
        if not future.done():
            return
        self._running = None
        if cancelled.is_set():
            return
        try:
            result = future.result()
        except Decline as refusal:
            self._finish(job, None, str(refusal))
        except Exception as error:
            self._failed(job, error)
        else:
            self._work_problem = None
            self._finish(job, result)

    def _failed(self, job: Message, error: Exception) -> None:
        self._work_problem = (
            f"Work on the aggregator's {type(job).__name__.lower()} failed: {error}"
        )
        log.warning("%s", self._work_problem)
        self._failures += 1
        self._retry_at = time.monotonic() + min(600, RETRY_SECONDS * 2 ** min(self._failures, 10))
        if self._failures >= TRIES and not isinstance(job, Release):
            # The error's own text stays here, as it may name a board.
            self._finish(job, None, "the work failed at the site; its log has the cause")

    def _finish(self, job: Message, result: Result | None, reason: str = "") -> None:
        if isinstance(job, Release):
            self._remember(considered=job.sequence)
            return
        assert isinstance(job, Order | Trial)
        model, subject = subject_of(job)
        answer = Answer(
            round=job.round,
            stage=job.stage,
            fingerprint=model,
            subject=subject,
            blob=self._store.put(result.data) if result else None,
            samples=result.samples if result else 0,
            steps=result.steps if result else 0,
            reason=reason[:500],
        )
        self._remember(answer=answer)
        self._endpoint.send(self._name, answer)
        self._store.sweep([*self._blobs(), *([answer.blob] if answer.blob else [])])

    def _blobs(self) -> list[Blob]:
        release, task = self._memory.release, self._memory.task
        return [*(release.model.files.values() if release else ()), *(task.blobs if task else ())]

    def _start_work(self) -> None:
        """Fetch what is needed, then take the release before the task."""
        memory, store = self._memory, self._store
        jobs: list[tuple[Order | Trial | Release, list[Blob]]] = []
        if memory.release and memory.release.sequence > memory.considered:
            jobs.append((memory.release, list(memory.release.model.files.values())))
        if memory.task and not memory.answer:
            jobs.append((memory.task, memory.task.blobs))
        if self._failures:
            jobs.reverse()  # A release that keeps failing must not keep the site out of rounds.
        self._endpoint.stop_fetching(keep=self._blobs().__contains__)
        is_next = self._running is None and time.monotonic() >= self._retry_at
        for job, blobs in jobs:
            if objection := self._objection(job, blobs):
                self._work_problem = f"The aggregator's {type(job).__name__.lower()}: {objection}"
                if not isinstance(job, Release):  # That one waits for the limit to be raised.
                    self._finish(job, None, objection)
                continue
            missing = [blob for blob in blobs if not store.has(blob)]
            for blob in missing:
                self._endpoint.fetch(self._name, blob)
            if is_next and not missing:
                cancelled = threading.Event()
                future = self._executor.submit(self._work, job, cancelled)
                future.add_done_callback(lambda _: self._endpoint.wake())
                self._running = job, future, cancelled
            is_next = False

    def _work(self, job: Order | Trial | Release, cancelled: threading.Event) -> Result | None:
        if isinstance(job, Order):
            return self._worker.train(job, cancelled)
        if isinstance(job, Trial):
            return self._worker.score(job, cancelled)
        self._worker.consider(job, cancelled)
        return None

    def _objection(self, job: Message, blobs: list[Blob]) -> str | None:
        size = sum(blob.size for blob in blobs) // (2 if isinstance(job, Trial) else 1)
        if size > self._max_bytes:
            return f"a model of {size} bytes is over this site's limit of {self._max_bytes}"
        if isinstance(job, Order) and job.fingerprint != fingerprint(job.architecture, job.classes):
            return "its fingerprint does not match its architecture and classes"
        return None

    def _report(self) -> None:
        """On a heartbeat, on a new connection, and within a second of any change."""
        now, link = time.monotonic(), self._endpoint.link
        if link.problem:
            return
        release = self._memory.release
        status = self._worker.status().model_copy(
            update={"release": release.sequence if release else 0, "round": self._memory.reached[0]}
        )
        early = status.heartbeat_seconds - 1 if status != self._reported else 0
        if now >= self._report_at - max(0, early) or link.connections != self._connections:
            self._endpoint.send(self._name, status)
            self._reported, self._connections = status, link.connections
            self._report_at = now + status.heartbeat_seconds
