"""A site's end of the protocol, for any model. The work itself is a `Worker`'s."""

import logging
import secrets
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from paho.mqtt import client as mqtt
from pydantic import Field

from federation.errors import FederationError
from federation.privacy.session import SitePolicy
from federation.privacy.site import SiteSums, heartbeat
from federation.state_file import StateFile, VersionedState
from federation.stored_names import stored_names
from federation.tensors import fingerprint
from federation.wire.blobs import BlobStore
from federation.wire.endpoint import Endpoint
from federation.wire.link import Link
from federation.wire.messages import (
    Blob,
    EvaluateRequest,
    Message,
    Release,
    Reply,
    RoundStatus,
    SiteStatus,
    TrainRequest,
    subject_of,
)
from federation.wire.secure_messages import SumRequest
from federation.wire.topics import Topics
from federation.worker import TaskDeclined, TaskResult, Worker

log = logging.getLogger(__name__)

TRIES = 3
RETRY_SECONDS = 2.0
STAGES = ("training", "judging")
_JOB_NAMES: dict[type[Message], str] = {
    TrainRequest: "training request",
    EvaluateRequest: "evaluation request",
    Release: "release",
}


class _ClientState(VersionedState):
    model_config = stored_names(handled_release="considered", reply="answer")

    aggregator_key: str = ""
    release: Release | None = None
    handled_release: int = 0
    task: TrainRequest | EvaluateRequest | None = None
    reply: Reply | None = None
    reached: tuple[int, int] = (0, 0)
    """The latest round and stage. Earlier tasks are stale, or replayed."""
    confirmed_sums: dict[str, str] = Field(default_factory=dict)


def _position(task: TrainRequest | EvaluateRequest) -> tuple[int, int]:
    return task.round, STAGES.index(task.stage)


class Client:
    """Receives requests and releases, hands them to the worker one at a time, and replies.

    Any message may be lost, because the aggregator repeats a request until it has the reply.
    The task and the reply are saved in `file`, so that a restart does not repeat finished work.
    """

    def __init__(
        self,
        name: str,
        worker: Worker,
        store: BlobStore,
        file: Path,
        max_bytes: int,
        policy: SitePolicy | None = None,
    ) -> None:
        self._policy = policy or SitePolicy()
        self.secure_rounds: bool | None = None
        """What the aggregator last said of its rounds."""
        self._store = store
        self._name = name
        self._worker = worker
        self._max_bytes = max_bytes
        self._file = StateFile(file, _ClientState())
        self._state = self._file.value
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="learning-work")
        self._running: tuple[Message, Future[TaskResult | None], threading.Event] | None = None
        self._failures = 0
        self._retry_at = self._report_at = 0.0
        self._connections = 0
        self._instance = secrets.token_hex(8)
        self._reported: SiteStatus | None = None
        self.heard_at: float | None = None
        """When the last `RoundStatus` arrived, by `time.monotonic`."""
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
        """Call before `run`.

        A different aggregator key means a different federation, whose rounds and releases are
        numbered from 1 again, so the saved state is dropped, but for the sums confirmed.
        """
        identity = aggregator_key.public_bytes_raw().hex()
        if self._state.aggregator_key != identity:
            sums = self._state.confirmed_sums
            self._state = _ClientState(aggregator_key=identity, confirmed_sums=sums)
        if (task := self._state.task) and self._policy.reason_to_decline(task):
            # The site's settings are stricter than when it answered, so the answer is void.
            self._state = self._state.model_copy(update={"reply": None})
        self._sums = SiteSums(
            self._name,
            (key, aggregator_key.public_bytes_raw()),
            self._policy,
            self._store,
            self._state.confirmed_sums,
            lambda confirmed: self._save(confirmed_sums=confirmed),
        )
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
        reply = self._state.reply
        offered = [*self._sums.blobs, *([reply.blob] if reply and reply.blob else [])]
        return any(blob.sha256 == digest for blob in offered)

    def reinstall_release(self) -> None:
        """Call before `run`, on a site that has lost its copy of the release."""
        self._state = self._state.model_copy(update={"handled_release": 0})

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
            elif isinstance(message, TrainRequest | EvaluateRequest):
                self._on_task(message)
            elif isinstance(message, RoundStatus):
                self._on_round_status(message)
            elif isinstance(message, SumRequest):
                self._on_sum_request(message)
        if not self._sums.has_secrets_for(self._state.task):
            self._sums.forget()
        self._collect()
        self._start_work()
        self._report()
        self._endpoint.flush()

    def _save(self, **changes: object) -> None:
        state = self._state.model_copy(update=changes)
        self._file.save(state)
        self._state, self._failures, self._retry_at = state, 0, 0.0

    def _on_release(self, release: Release) -> None:
        known = self._state.release
        if known and release.sequence <= known.sequence:
            if release != known:
                self._endpoint.reject(f"release {release.sequence} is not after {known.sequence}")
            return
        self._save(release=release)

    def _on_task(self, task: TrainRequest | EvaluateRequest) -> None:
        state = self._state
        if _position(task) > state.reached:
            self._save(task=task, reply=None, reached=_position(task))
        elif task != state.task:
            self._endpoint.reject(f"a task of round {task.round} is stale")
        elif state.reply and state.reply.blob and not self._intact(state.reply.blob):
            self._save(reply=None)
        elif state.reply:
            self._endpoint.send(self._name, state.reply)

    def _on_sum_request(self, request: SumRequest) -> None:
        task = self._state.task
        if task and (task.round, task.stage) == (request.round, request.stage):
            if not self._sums.has_secrets_for(task):
                self._sums.forget()
            self._endpoint.send(self._name, self._sums.respond(request))

    def _intact(self, blob: Blob) -> bool:
        try:
            return bool(self._store.read(blob))
        except FederationError:
            return False

    def _on_round_status(self, round_status: RoundStatus) -> None:
        self.heard_at = time.monotonic()
        self.secure_rounds = round_status.secure
        if round_status.roll_call:
            self._report_at = 0.0
        if round_status.answers:
            self._worker.on_answers(round_status.answers)
        if round_status.round < self._state.reached[0]:
            return
        self._worker.on_results(round_status.results)
        task = self._state.task
        if task is None or (round_status.round, round_status.stage) == (task.round, task.stage):
            return
        ended = any(
            result.round == task.round and result.outcome for result in round_status.results
        )
        if ended or round_status.round > task.round or task.stage == "training":
            self._save(task=None, reply=None)

    def _collect(self) -> None:
        if self._running is None:
            return
        (job, future, cancelled), state = self._running, self._state
        if job not in (state.task, state.release):
            cancelled.set()
        if not future.done():
            return
        self._running = None
        if cancelled.is_set():
            return
        try:
            result = future.result()
            if result and isinstance(job, TrainRequest | EvaluateRequest) and job.secure:
                session = self._sums.begin(job, result, self._worker.status().label_revision)
                self._finish(job, None, advert=session.advert, strangers=session.strangers)
                self._work_problem = None
                return
        except TaskDeclined as refusal:
            self._finish(job, None, str(refusal))
        except Exception as error:
            self._failed(job, error)
        else:
            self._work_problem = None
            self._finish(job, result)

    def _failed(self, job: Message, error: Exception) -> None:
        self._work_problem = f"Work on the aggregator's {_JOB_NAMES[type(job)]} failed: {error}"
        log.warning("%s", self._work_problem)
        self._failures += 1
        self._retry_at = time.monotonic() + min(600, RETRY_SECONDS * 2 ** min(self._failures, 10))
        if self._failures >= TRIES and not isinstance(job, Release):
            # The error's own text stays here, as it may name a board.
            self._finish(job, None, "the work failed at the site; its log has the cause")

    def _finish(
        self, job: Message, result: TaskResult | None, reason: str = "", **secure: Any
    ) -> None:
        if isinstance(job, Release):
            self._save(handled_release=job.sequence)
            return
        assert isinstance(job, TrainRequest | EvaluateRequest)
        model, subject = subject_of(job)
        reply = Reply(
            round=job.round,
            stage=job.stage,
            fingerprint=model,
            subject=subject,
            blob=self._store.put(result.data) if result else None,
            samples=result.samples if result else 0,
            steps=result.steps if result else 0,
            reason=reason[:500],
            **secure,
        )
        self._save(reply=reply)
        self._endpoint.send(self._name, reply)
        self._store.sweep([*self._blobs(), *([reply.blob] if reply.blob else [])])

    def _blobs(self) -> list[Blob]:
        release, task = self._state.release, self._state.task
        return [*(release.model.files.values() if release else ()), *(task.blobs if task else ())]

    def _start_work(self) -> None:
        """Fetch missing files, and start the next job: a release goes before a task."""
        state, store = self._state, self._store
        jobs: list[tuple[TrainRequest | EvaluateRequest | Release, list[Blob]]] = []
        if state.release and state.release.sequence > state.handled_release:
            jobs.append((state.release, list(state.release.model.files.values())))
        if state.task and not state.reply:
            jobs.append((state.task, state.task.blobs))
        if self._failures:
            jobs.reverse()  # A release that keeps failing must not keep the site out of rounds.
        self._endpoint.stop_fetching(keep=self._blobs().__contains__)
        is_next = self._running is None and time.monotonic() >= self._retry_at
        for job, blobs in jobs:
            if reason := self._reason_to_decline(job, blobs):
                self._work_problem = f"The aggregator's {_JOB_NAMES[type(job)]}: {reason}"
                if not isinstance(job, Release):  # A release stays pending until it fits.
                    self._finish(job, None, reason)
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

    def _work(
        self, job: TrainRequest | EvaluateRequest | Release, cancelled: threading.Event
    ) -> TaskResult | None:
        if isinstance(job, TrainRequest):
            return self._worker.train(job, cancelled)
        if isinstance(job, EvaluateRequest):
            return self._worker.evaluate(job, cancelled)
        self._worker.install(job, cancelled)
        return None

    def _reason_to_decline(
        self, job: TrainRequest | EvaluateRequest | Release, blobs: list[Blob]
    ) -> str | None:
        size = sum(blob.size for blob in blobs) // (2 if isinstance(job, EvaluateRequest) else 1)
        if size > self._max_bytes:
            return f"a model of {size} bytes is over this site's limit of {self._max_bytes}"
        if isinstance(job, TrainRequest) and job.fingerprint != fingerprint(
            job.architecture, job.classes
        ):
            return "its fingerprint does not match its architecture and classes"
        return None if isinstance(job, Release) else self._policy.reason_to_decline(job)

    def _report(self) -> None:
        """Send the status on each heartbeat or new connection, and within a second of a change."""
        now, link = time.monotonic(), self._endpoint.link
        if link.problem:
            return
        release = self._state.release
        status = heartbeat(self._worker.status(), self._policy, self.secure_rounds).model_copy(
            update={
                "release": release.sequence if release else 0,
                "withdrawn": release.withdrawn if release else (),
                "round": self._state.reached[0],
                "instance": self._instance,
                "flapping": bool(link.flapping),
            }
        )
        early = status.heartbeat_seconds - 1 if status != self._reported else 0
        if now >= self._report_at - max(0, early) or link.connections != self._connections:
            self._endpoint.send(self._name, status)
            self._reported, self._connections = status, link.connections
            self._report_at = now + status.heartbeat_seconds
