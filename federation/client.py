"""A site's end of the protocol, for any model. The work itself is done by its workers."""

import logging
import threading
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from paho.mqtt import client as mqtt

from federation.client_lanes import ReleaseLane, SiteContext, TaskLane
from federation.client_state import ClientState
from federation.heartbeat import Heartbeat
from federation.job_slot import JobSlot
from federation.privacy.session import SitePolicy
from federation.privacy.site import disclosed
from federation.wire.blobs import BlobStore
from federation.wire.endpoint import Endpoint
from federation.wire.fields import LANES, Blob, lane_of
from federation.wire.link import Link
from federation.wire.messages import (
    Release,
    RoundStatus,
    SiteStatus,
    Task,
)
from federation.wire.secure_messages import SumRequest
from federation.wire.topics import Topics
from federation.worker import DetectorWorker, NamingWorker
from fileio.state_file import StateFile

log = logging.getLogger(__name__)


class SiteClient:
    """Receives requests and releases, and passes each to its lane.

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
        self._file = StateFile(file, ClientState())
        self._site = SiteContext(
            name, worker, naming, store, self._file, max_bytes, policy or SitePolicy(), self._sweep
        )
        self._heartbeat = Heartbeat(name)
        self._slots: list[JobSlot] = []
        self._pooled_names: tuple[str, ...] | None = None
        self._fault: str | None = None
        self.secure_rounds: bool | None = None
        """What the aggregator last said of its rounds."""
        self.heard_at: float | None = None
        """When the last `RoundStatus` arrived, by `time.monotonic`."""

    @property
    def problem(self) -> str | None:
        """An alarm's text, while the protocol or a job fails."""
        return self._fault or next((slot.problem for slot in self._slots if slot.problem), None)

    def connect(
        self,
        client: mqtt.Client,
        topics: Topics,
        key: Ed25519PrivateKey,
        aggregator_key: Ed25519PublicKey,
    ) -> Endpoint:
        """Set up the connection to the broker, which `run` then opens."""
        name, identity = self._site.name, aggregator_key.public_bytes_raw()
        self._file.value = self._state_to_resume(identity.hex())
        self._endpoint = endpoint = Endpoint(
            Link(client, topics.of("down", name, "+")),
            topics,
            self._site.store,
            sends="up",
            key=key,
            sender_key={name: aggregator_key}.get,
            may_serve=lambda _, digest: any(one.sha256 == digest for one in self._offered_blobs()),
        )
        self._releases = ReleaseLane(self._site, endpoint)
        self._tasks = {one: TaskLane(self._site, endpoint, one, (key, identity)) for one in LANES}
        self._slots = [lane.slot for lane in (self._releases, *self._tasks.values())]
        return endpoint

    def _state_to_resume(self, aggregator_key: str) -> ClientState:
        state = self._file.value
        # Another key means another federation, whose rounds and releases are numbered from 1 again.
        if state.aggregator_key != aggregator_key:
            return ClientState(aggregator_key=aggregator_key, confirmed_sums=state.confirmed_sums)
        # The site's settings may be stricter than when it answered, so a saved reply is dropped.
        if state.task and self._site.policy.reason_to_decline(state.task):
            state = state.assigned("detector", reply=None)
        if state.naming.reply and state.naming.reply.blob:
            state = state.assigned("classifier", reply=None)
        return state

    def reinstall_release(self) -> None:
        """Have `run` install the release again, on a site that has lost its copy."""
        self._file.value = self._file.value.model_copy(update={"handled_release": 0})

    def run(self, stop: threading.Event) -> None:
        """Follow the protocol until `stop` is set. No failure ends it."""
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
            match message:
                case Release():
                    self._releases.receive(message)
                case RoundStatus():
                    self._on_round_status(message)
                case SumRequest():
                    self._on_sum_request(message)
                case _ if isinstance(message, Task):
                    self._tasks[lane_of(message.stage)].receive(message)
        self._releases.collect()
        for lane in self._tasks.values():
            lane.collect()
        self._endpoint.stop_fetching(keep=self._needed_blobs().__contains__)
        installs = self._releases.start()
        self._tasks["detector"].start(waits=installs)
        self._tasks["classifier"].start()
        if not self._endpoint.link.problem:
            self._heartbeat.send_if_due(self._endpoint, self._status())
        self._endpoint.flush()

    def _on_sum_request(self, request: SumRequest) -> None:
        self._tasks[lane_of(request.stage)].answer(request)

    def _on_round_status(self, status: RoundStatus) -> None:
        self.heard_at, self.secure_rounds = time.monotonic(), status.secure
        self._pooled_names = status.names
        if status.roll_call:
            self._heartbeat.send_soon()
        if status.answers:
            self._site.worker.on_answers(status.answers)
        if status.round >= self._file.value.reached[0]:
            self._site.worker.on_results(status.results)
        for lane in self._file.value.lanes_closed_by(status):
            self._tasks[lane].drop_task()

    def _needed_blobs(self) -> list[Blob]:
        state = self._file.value
        jobs = state.release, *(state.of(lane).task for lane in LANES)
        return [blob for job in jobs if job for blob in job.blobs]

    def _offered_blobs(self) -> list[Blob]:
        return [blob for lane in self._tasks.values() for blob in lane.offered_blobs]

    def _sweep(self) -> None:
        self._site.store.sweep([*self._needed_blobs(), *self._offered_blobs()])

    def _status(self) -> SiteStatus:
        site, state, names = self._site, self._file.value, self._pooled_names
        return disclosed(site.worker.status(), site.policy, self.secure_rounds).model_copy(
            update={
                "release": state.release.sequence if state.release else 0,
                "withdrawn": state.release.withdrawn if state.release else (),
                "round": state.reached[0],
                "naming_round": state.naming.reached[0],
                "contribution": site.naming.contribution(names) if names else "",
            }
        )
