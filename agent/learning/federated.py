"""Learning in a federation: what this station does when the aggregator asks."""

import json
import secrets
import shutil
import threading
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any, ClassVar

from agent.learning import jobs
from agent.learning.fleet_naming import FleetNaming
from agent.learning.installer import Installer
from agent.learning.job_runner import JobRunner
from agent.learning.privacy_budget import PrivacyBudget
from agent.learning.selection import restrict_to_classes
from federation.client import SiteClient
from federation.errors import FederationError
from federation.privacy.gaussian import STATED_SAMPLES
from federation.state_migration import RenamedState
from federation.wire.blobs import BlobStore
from federation.wire.fields import LostRounds
from federation.wire.keys import Roster, read_private_key, read_public_key
from federation.wire.messages import (
    MAX_PROPOSALS,
    EvaluateRequest,
    Release,
    RoundResult,
    SiteStatus,
    TrainRequest,
)
from federation.wire.topics import Topics, check_site_name
from federation.worker import TaskDeclined, TaskResult
from fileio.state_file import StateFile
from models.classifier import Sums
from models.folder import Manifest
from models.framing import Framing
from models.training.network_choice import count_sizes
from service.broker import broker_client, certificate_ends, certificate_warning

OUTAGE_SECONDS = 15


class _State(RenamedState):
    renamed_keys: ClassVar = {"news": "results"}

    learned: int = 0
    """Labels up to this revision were in an update that the aggregator accepted."""
    sent: tuple[int, int] = (0, 0)
    """The last round trained for, and the revision that it reached."""
    sent_labels: tuple[int, ...] = ()
    """The revisions of the labels in that update."""
    lost_rounds: LostRounds = ()
    """Those that the global model lacked then."""
    results: tuple[RoundResult, ...] = ()


class FederatedLearner:
    """The station's `DetectorWorker`: trains, evaluates and installs for a `SiteClient`."""

    def __init__(self, name: str, runner: JobRunner) -> None:
        check_site_name(name)
        config, folder = runner.config, runner.folder
        assert config.broker and config.signing_key and config.aggregator_key
        self._broker = config.broker
        self._runner = runner
        self._software = version("fedaoi")
        self._state_file = StateFile(folder / "federated.json", _State())
        runner.training_log.begin(self._state_file.value.learned)
        self._lock = threading.Lock()
        self._store = BlobStore(folder / "blobs")
        self._installer = Installer(runner, self._store)
        privacy = config.privacy
        if privacy.members_dir:
            Roster(privacy.members_dir)  # A missing folder should stop the start, and not a round.
        self._budget = PrivacyBudget(privacy, folder) if privacy.epsilon else None
        max_bytes = config.max_model_mb << 20
        self._naming = FleetNaming(
            runner.station.examples,
            privacy,
            folder,
            self._store,
            lambda: runner.slots.live.manifest,
            runner.run_beside,
        )
        self._client = SiteClient(
            name, self, self._naming, self._store, folder / "member.json", max_bytes, privacy.policy
        )
        self._connected_at = time.monotonic()
        self._certificate_ends = certificate_ends(config.broker)
        self._endpoint = self._client.connect(
            broker_client(config.broker, name),
            Topics(config.broker.prefix),
            read_private_key(config.signing_key),
            read_public_key(config.aggregator_key),
        )
        if runner.slots.alarm or (runner.slots.runs_withdrawn and not runner.slots.state.pinned):
            self._client.reinstall_release()

    def run(self, stop: threading.Event) -> None:
        self._client.run(stop)

    def contributed(self, manifest: Manifest) -> Sums:
        """This site's part of a model's sums, under the model's names."""
        return self._naming.contributed(manifest)

    def alarms(self) -> dict[str, str | None]:
        link, now = self._endpoint.link, time.monotonic()
        problem = link.trouble
        self._certificate_ends = certificate_ends(self._broker)
        if problem is None:
            self._connected_at = now
        outage = now - self._connected_at > OUTAGE_SECONDS or link.flapping
        return {
            "broker": f"No new models can arrive: {problem}. Inspection goes on."
            if outage
            else None,
            "certificate": certificate_warning(self._broker, broker_ends=link.certificate_ends),
            "learning": self._client.problem,
        }

    def report(self) -> dict[str, Any]:
        heard_at = self._client.heard_at
        return {
            "mode": "federated",
            "problem": self._client.problem,
            "broker_problem": self._endpoint.link.trouble,
            "aggregator_heard_seconds_ago": heard_at and time.monotonic() - heard_at,
            "messages_rejected": self._endpoint.rejected,
            "last_rejection": self._endpoint.last_rejection,
            "privacy": {
                "secure_sums": self._runner.config.privacy.policy.stance,
                "secure_rounds": self._client.secure_rounds,
                "min_sites": self._runner.config.privacy.min_sites,
                "budget": self._budget and self._budget.report(),
                "shared_examples": Counter(self._naming.offered[1].labels),
            },
            "rounds": [result.model_dump() for result in self._state_file.value.results],
        }

    def status(self) -> SiteStatus:
        runner = self._runner
        revision, boards, _ = runner.label_counts()
        if self._reason_not_to_train():
            # The aggregator asks a site with no boards only to score.
            boards = 0
        return SiteStatus(
            heartbeat_seconds=runner.config.heartbeat_seconds,
            software=self._software,
            model=runner.slots.live.manifest.id,
            samples=min(boards, runner.config.new_boards + runner.config.replay_boards),
            label_revision=revision,
            has_new_labels=revision - self._last_offered() >= runner.config.privacy.new_labels,
            certificate_ends=self._certificate_ends,
            activity=runner.activity
            or ("installed without training" if runner.cannot_train else ""),
            note=runner.slots.note[:500],
            proposals=tuple(runner.station.proposals("sent"))[:MAX_PROPOSALS],
        )

    def _last_offered(self) -> int:
        """The label revision of the last update that was counted, or that still may be."""
        state = self._state_file.value
        number, revision = state.sent
        ended = any(result.round == number and result.outcome for result in state.results)
        return state.learned if ended else revision

    def _reason_not_to_train(self) -> str | None:
        return self._runner.cannot_train or (
            self._budget.reason_to_stop() if self._budget else None
        )

    def on_results(self, results: tuple[RoundResult, ...]) -> None:
        with self._lock:
            state = self._state_file.value
            number, revision = state.sent
            counted = any(
                (item.round, item.update) == (number, "accepted")
                and item.outcome not in (None, "abandoned")
                for item in results
            )
            if results != state.results:
                labels = state.sent_labels if counted else ()
                self._runner.training_log.note(number, state.lost_rounds, labels)
                self._state_file.change(
                    results=results, learned=revision if counted else state.learned
                )

    def on_answers(self, answers: Mapping[str, str | None]) -> None:
        station = self._runner.station
        for name in answers.keys() & station.proposals("sent").keys():
            station.settle_proposal(name, answers[name], "the fleet")

    def train(self, request: TrainRequest, cancelled: threading.Event) -> TaskResult:
        if reason := self._reason_not_to_train():
            raise TaskDeclined(reason)
        if self._budget and request.plan.controls:
            raise TaskDeclined("SCAFFOLD's control is not covered by its privacy budget")
        framing = Framing.model_validate(request.framing)
        for blob in request.blobs:
            self._store.read(blob)
        job, revision = self._runner.train_job(
            self._store.path(request.global_weights),
            jobs.ModelSpec(request.architecture, request.classes, request.scale, framing),
            request.plan,
            round_number=request.round,
            lineage=f"fleet{request.lineage}",
            learned=self._state_file.value.learned,
        )
        if not job.samples:
            raise TaskDeclined("the site has no labelled boards to train on")
        correction = self._store.path(request.correction) if request.correction else None
        if request.secure:
            # With a seed that others could work out, a retried round would repeat this update.
            job = replace(job, seed=secrets.randbits(63))
        mechanism = self._budget.mechanism if self._budget else None
        call = partial(jobs.make_update, job, correction, mechanism)
        data = self._runner.train(f"round {request.round}", call, cancelled)
        if self._budget:
            self._budget.spend()
        with self._lock:
            self._state_file.change(
                sent=(request.round, revision),
                sent_labels=job.label_revisions,
                lost_rounds=request.lost_rounds,
            )
        return TaskResult(data, STATED_SAMPLES if mechanism else len(job.samples), job.plan.steps)

    def evaluate(self, request: EvaluateRequest, cancelled: threading.Event) -> TaskResult:
        folder, hold_out = self._runner.folder / "trial", self._runner.hold_out()
        try:
            models = {"candidate": request.candidate, "release": request.release}
            folders = [self._installer.unpack(one, folder / role) for role, one in models.items()]
            counts = self._runner.evaluate([one.path for one in folders], hold_out, cancelled)
            release = folders[1].manifest
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        if request.secure and not counts[0].boards:
            # A site that adds nothing would count towards the secure sum's minimum of sites,
            # without hiding the others' counts.
            raise TaskDeclined("the site has no hold-out")
        report: dict[str, Any] = {
            role: each.to_json() for role, each in zip(models, counts, strict=True)
        }
        # Only a two-pass network is ever replaced for the sizes of its defects.
        if release.framing.is_two_pass:
            known = [restrict_to_classes(one, release.classes) for one in hold_out.samples]
            report["sizes"] = count_sizes(release, known)
        return TaskResult(json.dumps(report, separators=(",", ":")).encode())

    def install(self, release: Release, cancelled: threading.Event) -> None:
        self._installer.install(release, cancelled)

    def request_round(self) -> None:
        raise FederationError("in a federation, the aggregator opens rounds")

    def add_class(self, name: str) -> None:
        raise FederationError("in a federation, classes are added at the aggregator")
