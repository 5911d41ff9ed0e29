"""Stand-ins for a station: one with labels but no line, and one that only speaks the protocol."""

import json
import threading
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from agent.learning.config import PrivacyConfig
from agent.learning.fleet_naming import FleetNaming
from agent.products.recipes import StoredRecipe
from boards.samples import Sample
from federation.client import SiteClient
from federation.compression import pack
from federation.privacy.session import SitePolicy
from federation.tensors import Layout, Tensors
from federation.update import Update
from federation.wire.blobs import BlobStore
from federation.wire.fields import Blob
from federation.wire.keys import read_private_key, read_public_key
from federation.wire.messages import EvaluateRequest, Release, RoundResult, SiteStatus, TrainRequest
from federation.wire.secure_messages import SumRequest
from federation.wire.topics import Topics
from federation.worker import TaskResult
from models.classifier import Examples
from models.evaluation.counts import BINS, ClassCounts, Counts
from models.folder import STARTER, ModelFolder
from rig.deployment import Deployment
from service.broker import BrokerConfig, broker_client


@dataclass(frozen=True)
class Labelled:
    sample: Sample
    key: str
    revision: int
    sampled_pass: bool = False


class LabelsOnlyStation:
    """Records every model that learning puts on its line."""

    def __init__(self, samples: Iterable[Sample] = ()) -> None:
        self.boards: list[Labelled] = []
        self.models: list[ModelFolder] = []
        self.alarms: dict[str, str] = {}
        self.losing_products: list[str] = []
        self.proofs: list[tuple[str, str | None]] = []
        self.examples = GivenExamples()
        self.label(samples)

    def label(self, samples: Iterable[Sample]) -> None:
        first = len(self.boards) + 1
        new = [Labelled(s, s.image.stem, revision) for revision, s in enumerate(samples, first)]
        self.boards = self.boards + new

    def labelled_boards(self) -> list[Labelled]:
        return self.boards

    def recipes(self) -> dict[str, StoredRecipe]:
        return {}

    def label_revision(self) -> int:
        return len(self.boards)

    def proposals(self, state: str) -> dict[str, int]:
        return {}

    def settle_proposal(self, name: str, as_class: str | None, by: str) -> None:
        raise AssertionError("it has proposed nothing")

    def prove_model(
        self,
        folder: ModelFolder,
        is_cancelled: Callable[[], bool],
        replaced: ModelFolder | None = None,
    ) -> list[str]:
        self.proofs.append((folder.manifest.id, replaced.manifest.id if replaced else None))
        return self.losing_products

    def switch_model(self, folder: ModelFolder, by: str = "") -> None:
        self.models.append(folder)

    def raise_alarm(self, name: str, message: str) -> None:
        self.alarms[name] = message

    def clear_alarm(self, name: str) -> None:
        self.alarms.pop(name, None)


def made_up_counts(found: int, defects: int = 40, label: str = "short") -> Counts:
    true = (0,) * (BINS - 1) + (found,)
    return Counts(boards=defects, classes={label: ClassCounts(defects=defects, true=true)})


def scripted_update(
    site: str, global_weights: Tensors, request: TrainRequest, samples: int = 50
) -> Update:
    """Noise that depends on the site's name alone."""
    rng, layout = np.random.default_rng(zlib.crc32(site.encode())), Layout.of(global_weights)
    noise = {
        name: rng.standard_normal(shape, np.float32) / 1000 for name, shape in layout.shapes.items()
    }
    delta = noise | {name: noise[name] * global_weights[name] for name in layout.statistics}
    control = {name: noise[name] for name in layout.trainable} if request.plan.controls else {}
    return Update(site, samples, request.plan.steps, delta, control)


class GivenExamples:
    """A station's examples with no boards behind them. `label` replaces them all."""

    def __init__(self) -> None:
        self.version, self.is_complete = 0, True
        self._examples = Examples.join([])

    def label(self, examples: Examples) -> None:
        self._examples = examples
        self.version += 1

    def by_board(self, classes: Sequence[str]) -> list[tuple[str, Examples]]:
        return [("", self._examples)]


class ScriptedSite:
    """A station's own protocol code, with Gaussian noise for training and set counts for scoring.

    Noise is the hardest kind of update to compress.
    """

    def __init__(
        self, deployment: Deployment, name: str, samples: int = 50, policy: SitePolicy | None = None
    ) -> None:
        self.name = name
        self.samples = samples
        self.heartbeat_seconds = 10.0
        self.found = (31, 30)
        """Of 40 defects, how many the candidate and the release are said to find."""
        self.may_train, self.may_evaluate = threading.Event(), threading.Event()
        self.may_train.set()
        self.may_evaluate.set()
        self.requests: list[TrainRequest] = []
        self.releases: list[Release] = []
        self.results: tuple[RoundResult, ...] = ()
        self.proposals: tuple[str, ...] = ()
        self.answers: dict[str, str | None] = {}
        keys, folder = deployment.enrol(name), deployment.folder / name
        self.store = BlobStore(folder / "blobs")
        self.examples = GivenExamples()
        self.naming = FleetNaming(
            self.examples,
            PrivacyConfig(),
            folder,
            self.store,
            lambda: ModelFolder.open(STARTER).manifest,
            lambda call, _: call(),
        )
        self.client = SiteClient(
            name, self, self.naming, self.store, folder / "member.json", 1 << 30, policy
        )
        self.endpoint = self.client.connect(
            broker_client(BrokerConfig(port=deployment.port), name),
            Topics(),
            read_private_key(keys["signing_key"]),
            read_public_key(keys["aggregator_key"]),
        )

    def status(self) -> SiteStatus:
        return SiteStatus(
            heartbeat_seconds=self.heartbeat_seconds,
            model=self.releases[-1].model.id if self.releases else "",
            samples=self.samples,
            label_revision=self.samples,
            has_new_labels=not self.requests,
            proposals=tuple(name for name in self.proposals if name not in self.answers),
        )

    def on_results(self, results: tuple[RoundResult, ...]) -> None:
        self.results = results

    def on_answers(self, answers: Mapping[str, str | None]) -> None:
        self.answers |= answers

    def tensors(self, blob: Blob) -> Tensors:
        return safetensors.numpy.load(self.store.read(blob))

    def update(self, global_weights: Tensors, request: TrainRequest) -> Update:
        return scripted_update(self.name, global_weights, request, self.samples)

    def train(self, request: TrainRequest, cancelled: threading.Event) -> TaskResult:
        self.requests.append(request)
        _hold(self.may_train, cancelled)
        global_weights = self.tensors(request.global_weights)
        update = self.update(global_weights, request)
        return TaskResult(pack(update, Layout.of(global_weights)), update.samples, update.steps)

    def evaluate(self, request: EvaluateRequest, cancelled: threading.Event) -> TaskResult:
        _hold(self.may_evaluate, cancelled)
        candidate, release = (made_up_counts(found).to_json() for found in self.found)
        # A count of boards of its own keeps each site's report a distinct file, as real ones are.
        candidate["boards"] = zlib.crc32(self.name.encode()) % 10**6
        return TaskResult(json.dumps({"candidate": candidate, "release": release}).encode())

    def install(self, release: Release, cancelled: threading.Event) -> None:
        self.releases.append(release)


def _hold(go: threading.Event, cancelled: threading.Event) -> None:
    while not (go.wait(0.05) or cancelled.is_set()):
        pass


def fall_silent_at(site: ScriptedSite, step: str, stage: str = "training") -> None:
    """From that step of a secure sum on it sends nothing, as if its power had failed."""
    send, silent = site.endpoint.link.send, threading.Event()
    respond = site.client._on_sum_request

    def on_sum_request(request: SumRequest) -> None:
        if (request.step, request.stage) == (step, stage):
            silent.set()
        if not silent.is_set():
            respond(request)

    vars(site.client)["_on_sum_request"] = on_sum_request
    vars(site.endpoint.link)["send"] = lambda *message: None if silent.is_set() else send(*message)
