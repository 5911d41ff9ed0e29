"""A station's part in rounds of sums: it gives its sums, and checks the pooled classifier."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from agent.learning.config import PrivacyConfig
from agent.learning.contributions import Contributions, next_shared
from agent.learning.port import ExampleSource
from federation import class_sums, naming_gate
from federation.wire.blobs import BlobStore
from federation.wire.messages import CheckRequest, ModelFiles, PoolRequest
from federation.worker import TaskDeclined, TaskResult
from models.blas import one_blas_thread
from models.classifier import Examples, Sums
from models.classifier.classifier import Head
from models.classifier.leave_one_out import names_when_left_out
from models.classifier.sums import FORMAT_VERSION
from models.folder import MANIFEST, SUMS, Manifest

JobCall = Callable[[Callable[[], bytes], threading.Event], bytes]


class FleetNaming:
    """The station's `NamingWorker`. `run` takes the slow work off this process."""

    def __init__(
        self,
        source: ExampleSource,
        privacy: PrivacyConfig,
        folder: Path,
        store: BlobStore,
        live: Callable[[], Manifest],
        run: JobCall,
    ) -> None:
        self._source, self._privacy, self._store = source, privacy, store
        self._live, self._run = live, run
        self._contributions = Contributions(folder)
        self._lock = threading.Lock()
        self._offered_for: tuple[object, ...] = ()
        self.offered = class_sums.NO_CONTRIBUTION, Examples.join([])
        """The present contribution's id, and its examples."""

    def contributed(self, manifest: Manifest) -> Sums:
        """This site's part of a model's sums, under the model's names."""
        return Sums.of(self._contributions.part_of(manifest))

    def contribution(self, names: Sequence[str]) -> str:
        return self._offer(names)[0]

    def _offer(self, names: Sequence[str]) -> tuple[str, Examples]:
        source, privacy = self._source, self._privacy
        with self._lock:
            key = source.version, *names
            if privacy.shares_sums and key != self._offered_for:
                current = shared = self._contributions.shared
                if source.is_complete:
                    current = Examples.join(examples for _, examples in source.by_board(names))
                shared = next_shared(shared, current, names, privacy.min_examples)
                self.offered = self._contributions.offer(shared, names, self._live())
                self._offered_for = key
            return self.offered

    def pool(self, request: PoolRequest) -> TaskResult:
        if request.sums_format != FORMAT_VERSION:
            raise TaskDeclined("its classifier's features are not the aggregator's; upgrade fedaoi")
        contribution, examples = self._offer_for(request)
        flat = class_sums.flatten(Sums.of(examples), request.names)
        return TaskResult(class_sums.to_bytes(flat), contribution=contribution)

    def check(self, request: CheckRequest, cancelled: threading.Event) -> TaskResult:
        _, examples = self._offer_for(request)
        models = [self._open(model) for model in (request.candidate, request.release)]
        call = partial(count_names, request.names, examples, models)
        return TaskResult(self._run(call, cancelled))

    def _offer_for(self, request: PoolRequest | CheckRequest) -> tuple[str, Examples]:
        contribution, examples = self._offer(request.names)
        if request.secure and not len(examples):
            # A site that adds nothing would count towards the secure sum's minimum of sites,
            # without hiding the others' sums.
            raise TaskDeclined("the site shares no examples")
        return contribution, examples

    def _open(self, model: ModelFiles) -> tuple[Sums, Examples]:
        """A model's sums, and this site's examples in them."""
        manifest = Manifest.model_validate_json(self._store.read(model.files[MANIFEST]))
        blob = model.files.get(SUMS)
        sums = Sums.from_bytes(self._store.read(blob)) if blob else Sums.of()
        return sums, self._contributions.part_of(manifest)


def count_names(
    names: Sequence[str], examples: Examples, models: Sequence[tuple[Sums, Examples]]
) -> bytes:
    """The gate's counts for the candidate and the release, each with the examples that it holds."""
    with one_blas_thread():
        given = [_names_unseen(sums, held, examples) for sums, held in models]
    rows = []
    for name in names:
        own = [i for i, label in enumerate(examples.labels) if label == name]
        rows.append(naming_gate.count_row(name, *([each[i] for i in own] for each in given)))
    return class_sums.to_bytes(rows)


def _names_unseen(sums: Sums, held: Examples, examples: Examples) -> list[str | None]:
    """Each example's name. One that is `held` in the sums is first taken out of them."""
    if not sums.names:
        return [None] * len(examples)
    keys = (one.tobytes() for one in held.vectors)
    left_out = dict(zip(keys, names_when_left_out(sums, held), strict=True))
    direct = Head.of(sums)(examples.vectors[:, 0]).best()
    return [
        left_out.get(one.tobytes(), name)
        for one, name in zip(examples.vectors, direct, strict=True)
    ]
