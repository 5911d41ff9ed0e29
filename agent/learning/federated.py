"""Learning in a federation: what this station does when the aggregator asks."""

import json
import shutil
import threading
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from agent.learning import jobs
from agent.learning.job_runner import JobRunner, entry_for
from agent.learning.saved import Record, Saved
from federation import gate
from federation.errors import FederationError
from federation.member import Member
from federation.tensors import fingerprint
from federation.wire.blobs import BlobStore
from federation.wire.keys import read_private_key, read_public_key
from federation.wire.messages import ModelFiles, News, Order, Release, Status, Trial
from federation.wire.topics import Topics, check_site_name
from federation.worker import Decline, Result
from models.errors import ModelError
from models.folder import ModelFolder
from service.broker import broker_client, certificate_ends, certificate_warning
from service.job import JobFailed

OUTAGE_SECONDS = 15


class _State(Record):
    learned: int = 0
    """Labels up to this revision were in an update that the aggregator accepted."""
    sent: tuple[int, int] = (0, 0)
    """The last round trained for, and the revision that it reached."""
    news: tuple[News, ...] = ()


class Federated:
    def __init__(self, name: str, workshop: JobRunner) -> None:
        check_site_name(name)
        config, folder = workshop.config, workshop.folder
        assert config.broker and config.signing_key and config.aggregator_key
        self._broker = config.broker
        self._workshop = workshop
        self._software = version("fedaoi")
        self._saved = Saved(folder / "federated.json", _State())
        self._saving = threading.Lock()
        self._store = BlobStore(folder / "blobs")
        max_bytes = config.max_model_mb << 20
        self._member = Member(name, self, self._store, folder / "member.json", max_bytes)
        self._connected_at = time.monotonic()
        self._certificate_ends = certificate_ends(config.broker)
        self._endpoint = self._member.connect(
            broker_client(config.broker, name),
            Topics(config.broker.prefix),
            read_private_key(config.signing_key),
            read_public_key(config.aggregator_key),
        )
        if workshop.lineup.alarm:
            self._member.consider_again()

    def run(self, stop: threading.Event) -> None:
        self._member.run(stop)

    def alarms(self) -> dict[str, str | None]:
        link, now = self._endpoint.link, time.monotonic()
        problem = link.problem
        self._certificate_ends = certificate_ends(self._broker)
        if problem is None:
            self._connected_at = now
        outage = now - self._connected_at > OUTAGE_SECONDS
        return {
            "broker": f"No new models can arrive: {problem}. Inspection goes on."
            if outage
            else None,
            "certificate": certificate_warning(self._broker, broker_ends=link.certificate_ends),
            "learning": self._member.problem,
        }

    def report(self) -> dict[str, Any]:
        heard_at = self._member.heard_at
        return {
            "mode": "federated",
            "broker_problem": self._endpoint.link.problem,
            "aggregator_heard_seconds_ago": heard_at and time.monotonic() - heard_at,
            "messages_rejected": self._endpoint.rejected,
            "last_rejection": self._endpoint.last_rejection,
            "rounds": [news.model_dump() for news in self._saved.value.news],
        }

    def status(self) -> Status:
        workshop = self._workshop
        revision, boards, _ = workshop.label_counts()
        return Status(
            heartbeat_seconds=workshop.config.heartbeat_seconds,
            software=self._software,
            model=workshop.lineup.live.manifest.id,
            samples=min(boards, workshop.config.new_boards + workshop.config.replay_boards),
            label_revision=revision,
            certificate_ends=self._certificate_ends,
            activity=workshop.activity,
            note=workshop.lineup.state.note[:500],
        )

    def hear(self, news: tuple[News, ...]) -> None:
        with self._saving:
            state = self._saved.value
            number, revision = state.sent
            counted = any(
                (item.round, item.update) == (number, "accepted")
                and item.outcome not in (None, "abandoned")
                for item in news
            )
            if news != state.news:
                self._saved.change(news=news, learned=revision if counted else state.learned)

    def train(self, order: Order, cancelled: threading.Event) -> Result:
        for blob in order.blobs:
            self._store.read(blob)
        lesson, revision = self._workshop.lesson(
            self._store.path(order.head),
            (order.architecture, order.classes, order.scale),
            order.plan,
            round_number=order.round,
            lineage=f"fleet{order.lineage}",
            learned=self._saved.value.learned,
        )
        if not lesson.samples:
            raise Decline("the site has no labelled boards to train on")
        correction = self._store.path(order.correction) if order.correction else None
        call = partial(jobs.make_update, lesson, correction)
        data = self._workshop.train(f"round {order.round}", call, cancelled)
        with self._saving:
            self._saved.change(sent=(order.round, revision))
        return Result(data, len(lesson.samples), lesson.plan.steps)

    def score(self, trial: Trial, cancelled: threading.Event) -> Result:
        folder = self._workshop.folder / "trial"
        try:
            models = {"candidate": trial.candidate, "release": trial.release}
            paths = [self._unpack(model, folder / role) for role, model in models.items()]
            counts = self._workshop.score(paths, cancelled)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        ballot = {role: each.to_json() for role, each in zip(models, counts, strict=True)}
        return Result(json.dumps(ballot, separators=(",", ":")).encode())

    def _unpack(self, model: ModelFiles, path: Path) -> Path:
        manifest = ModelFolder.open(self._store.lay_out(model.files, path)).manifest
        found = manifest.id, fingerprint(manifest.architecture, manifest.classes)
        if found != (model.id, model.fingerprint):
            raise ModelError("its files are not the model, architecture and classes announced")
        return path

    def consider(self, release: Release, cancelled: threading.Event) -> None:
        workshop, source = self._workshop, f"release {release.sequence}"
        lineup, own = workshop.lineup, workshop.config.hold_out
        live = lineup.live.manifest.id
        if release.model.id == live:
            lineup.confirm_live()
            return
        try:
            path = self._unpack(release.model, lineup.new_folder())
            rules = gate.Rules(own.min_defects, own.tolerance, own.class_tolerance)
            finding = workshop.examine(path, rules, cancelled)
            if release.rollback:
                # Someone has found a fault that the hold-out may not show.
                finding = gate.Finding("pass", "the fleet was rolled back")
            if finding.verdict == "fail":
                lineup.refuse(source, finding.reason, finding.reason, supersedes=True)
                return
            asks = workshop.config.approval == "always"
            lineup.offer(entry_for(path, source, finding, asks), instead_of=live)
        except (ModelError, JobFailed) as error:
            lineup.refuse(source, str(error), "it failed the station's checks", supersedes=True)

    def request_round(self) -> None:
        raise FederationError("in a federation, the aggregator opens rounds")

    def add_class(self, name: str) -> None:
        raise FederationError("in a federation, classes are added at the aggregator")
