"""A site's end of the protocol, for any model. The work itself is done by its workers."""

import logging
import threading
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from paho.mqtt import client as mqtt

from federation.client_state import ClientState, position_of
from federation.errors import FederationError
from federation.heartbeat import Heartbeat
from federation.job_slot import JobSlot
from federation.jobs import JOB_NAMES, SiteJob, reason_to_decline, run_job
from federation.privacy.session import SitePolicy
from federation.privacy.site import SiteSums, disclosed
from federation.wire.blobs import BlobStore
from federation.wire.endpoint import Endpoint
from federation.wire.fields import LANES, Blob, Lane, lane_of
from federation.wire.link import Link
from federation.wire.messages import (
    Release,
    Reply,
    RoundStatus,
    SiteStatus,
    Task,
    subject_of,
)
from federation.wire.secure_messages import SumRequest
from federation.wire.topics import Topics
from federation.worker import DetectorWorker, NamingWorker, TaskDeclined, TaskResult
from fileio.state_file import StateFile

log = logging.getLogger(__name__)

TRIES = 3


class SiteClient:
    """Receives requests and releases, hands them to the workers, and replies.

    Any message may be lost, because the aggregator repeats a request until it has the reply.
    The task and the reply are saved in `file`, so that a restart does not repeat finished work.
    """

    def __init__(
        self,
        name: str,
        worker: DetectorWorker,
        naming: NamingWorker,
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
        self._file = StateFile(file, ClientState())
        self._state = self._file.value
        self._naming = naming
        self._pooled_names: tuple[str, ...] | None = None
        self._installing = JobSlot()
        self._working = {lane: JobSlot() for lane in LANES}
        self._slots = [self._installing, *self._working.values()]
        self._heartbeat = Heartbeat(name)
        self.heard_at: float | None = None
        """When the last `RoundStatus` arrived, by `time.monotonic`."""
        self._fault: str | None = None

    @property
    def problem(self) -> str | None:
        return self._fault or next((slot.problem for slot in self._slots if slot.problem), None)

    def connect(
        self,
        client: mqtt.Client,
        topics: Topics,
        key: Ed25519PrivateKey,
        aggregator_key: Ed25519PublicKey,
    ) -> Endpoint:
        """Set up the connection to the broker, which `run` then opens.

        A different aggregator key means a different federation, whose rounds and releases are
        numbered from 1 again, so all saved state is dropped except the record of secure sums.
        """
        identity = aggregator_key.public_bytes_raw().hex()
        if self._state.aggregator_key != identity:
            sums = self._state.confirmed_sums
            self._state = ClientState(aggregator_key=identity, confirmed_sums=sums)
        # The site's settings may be stricter than when it answered, so a saved reply is dropped.
        if (task := self._state.task) and self._policy.reason_to_decline(task):
            self._state = self._state.assigned("detector", reply=None)
        if (reply := self._state.naming.reply) and reply.blob:
            self._state = self._state.assigned("classifier", reply=None)
        keys = key, aggregator_key.public_bytes_raw()
        self._sums = {
            lane: SiteSums(
                self._name,
                keys,
                self._policy,
                self._store,
                self._state.confirmed_sums,
                lambda confirmed: self._save(confirmed_sums=confirmed),
            )
            for lane in LANES
        }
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
        return any(blob.sha256 == digest for blob in self._offered_blobs())

    def _offered_blobs(self) -> list[Blob]:
        replies = (self._state.of(lane).reply for lane in LANES)
        masked = (blob for sums in self._sums.values() for blob in sums.blobs)
        return [*masked, *(reply.blob for reply in replies if reply and reply.blob)]

    def reinstall_release(self) -> None:
        """Have `run` install the release again, on a site that has lost its copy."""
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
        for slot in self._slots:
            slot.cancel()
        self._heartbeat.sign_off(endpoint)
        for slot in self._slots:
            slot.close()
        endpoint.link.stop()

    def _step(self) -> None:
        for _, message in self._endpoint.receive():
            if isinstance(message, Release):
                self._on_release(message)
            elif isinstance(message, Task):
                self._on_task(message)
            elif isinstance(message, RoundStatus):
                self._on_round_status(message)
            elif isinstance(message, SumRequest):
                self._on_sum_request(message)
        self._collect(self._installing, self._state.release)
        for lane, slot in self._working.items():
            if not self._sums[lane].has_secrets_for(task := self._state.of(lane).task):
                self._sums[lane].forget()
            self._collect(slot, task)
        self._start_work()
        if not self._endpoint.link.problem:
            self._heartbeat.send_if_due(self._endpoint, self._status())
        self._endpoint.flush()

    def _save(self, **changes: object) -> None:
        self._keep(self._state.model_copy(update=changes))

    def _assign(self, lane: Lane, **changes: object) -> None:
        self._keep(self._state.assigned(lane, **changes))
        self._working[lane].forget_failures()

    def _keep(self, state: ClientState) -> None:
        self._file.save(state)
        self._state = state

    def _on_release(self, release: Release) -> None:
        known = self._state.release
        if known and release.sequence <= known.sequence:
            if release != known:
                self._endpoint.reject(f"release {release.sequence} is not after {known.sequence}")
            return
        self._save(release=release)
        self._installing.forget_failures()

    def _on_task(self, task: Task) -> None:
        lane = lane_of(task.stage)
        state = self._state.of(lane)
        if position_of(task) > state.reached:
            self._assign(lane, task=task, reply=None, reached=position_of(task))
        elif task != state.task:
            self._endpoint.reject(f"a task of round {task.round} is stale")
        elif state.reply and state.reply.blob and not self._intact(state.reply.blob):
            self._assign(lane, reply=None)
        elif state.reply:
            self._endpoint.send(self._name, state.reply)

    def _on_sum_request(self, request: SumRequest) -> None:
        lane = lane_of(request.stage)
        task, sums = self._state.of(lane).task, self._sums[lane]
        if task and (task.round, task.stage) == (request.round, request.stage):
            if not sums.has_secrets_for(task):
                sums.forget()
            self._endpoint.send(self._name, sums.respond(request))

    def _intact(self, blob: Blob) -> bool:
        try:
            return bool(self._store.read(blob))
        except FederationError:
            return False

    def _on_round_status(self, round_status: RoundStatus) -> None:
        self.heard_at = time.monotonic()
        self.secure_rounds = round_status.secure
        if round_status.roll_call:
            self._heartbeat.send_soon()
        if round_status.answers:
            self._worker.on_answers(round_status.answers)
        self._pooled_names = round_status.names
        if round_status.round >= self._state.reached[0]:
            self._worker.on_results(round_status.results)
        for lane in self._state.lanes_closed_by(round_status):
            self._assign(lane, task=None, reply=None)

    def _collect(self, slot: JobSlot, wanted: SiteJob | None) -> None:
        if not (finished := slot.finished(wanted)):
            return
        job, future = finished
        try:
            result, secure = future.result(), {}
            if result and not isinstance(job, Release) and job.secure:
                revision = self._worker.status().label_revision
                session = self._sums[lane_of(job.stage)].begin(job, result, revision)
                secure = {"advert": session.advert, "strangers": session.strangers}
        except TaskDeclined as refusal:
            self._finish(job, reason=str(refusal))
        except Exception as error:
            slot.fail(f"Work on the aggregator's {JOB_NAMES[type(job)]} failed: {error}")
            log.warning("%s", slot.problem)
            if slot.failures >= TRIES and not isinstance(job, Release):
                # The error's own text stays here, as it may name a board.
                self._finish(job, reason="the work failed at the site; its log has the cause")
        else:
            slot.problem = None
            self._finish(job, **(self._reply_fields(result, secure) if result else {}))

    def _reply_fields(self, result: TaskResult, secure: Mapping[str, object]) -> dict[str, Any]:
        """A reply's fields. For a secure sum, the site's keys replace the result and its counts."""
        told = secure or {
            "blob": self._store.put(result.data),
            "samples": result.samples,
            "steps": result.steps,
        }
        return {"contribution": result.contribution, **told}

    def _finish(self, job: SiteJob, reason: str = "", **fields: Any) -> None:
        if isinstance(job, Release):
            self._save(handled_release=job.sequence)
            self._installing.forget_failures()
        else:
            model, subject = subject_of(job)
            reply = Reply(
                round=job.round,
                stage=job.stage,
                fingerprint=model,
                subject=subject,
                reason=reason[:500],
                **fields,
            )
            self._assign(lane_of(job.stage), reply=reply)
            self._endpoint.send(self._name, reply)
        self._store.sweep([*self._needed_blobs(), *self._offered_blobs()])

    def _needed_blobs(self) -> list[Blob]:
        jobs = self._state.release, *(self._state.of(lane).task for lane in LANES)
        return [blob for job in jobs if job for blob in job.blobs]

    def _start_work(self) -> None:
        state = self._state
        self._endpoint.stop_fetching(keep=self._needed_blobs().__contains__)
        installs = False
        if state.release and state.release.sequence > state.handled_release:
            # A release that keeps failing must not keep the site out of rounds.
            installs = (
                self._begin(state.release, self._installing) and not self._installing.failures
            )
        for lane, slot in self._working.items():
            if (task := state.of(lane).task) and not state.of(lane).reply:
                self._begin(task, slot, waits=installs and lane == "detector")

    def _begin(self, job: SiteJob, slot: JobSlot, waits: bool = False) -> bool:
        """Fetch a job's files, and then start it unless it `waits`. False if it is declined."""
        if reason := reason_to_decline(job, self._max_bytes, self._policy):
            slot.problem = f"The aggregator's {JOB_NAMES[type(job)]}: {reason}"
            if not isinstance(job, Release):  # A release stays pending until it fits.
                self._finish(job, reason)
            return False
        missing = [blob for blob in job.blobs if not self._store.has(blob)]
        for blob in missing:
            self._endpoint.fetch(self._name, blob)
        if slot.is_free and not (missing or waits):
            slot.start(job, partial(run_job, job, self._worker, self._naming), self._endpoint.wake)
        return True

    def _status(self) -> SiteStatus:
        release, names = self._state.release, self._pooled_names
        return disclosed(self._worker.status(), self._policy, self.secure_rounds).model_copy(
            update={
                "release": release.sequence if release else 0,
                "withdrawn": release.withdrawn if release else (),
                "round": self._state.reached[0],
                "naming_round": self._state.naming.reached[0],
                "contribution": self._naming.contribution(names) if names else "",
            }
        )
