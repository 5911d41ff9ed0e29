"""A site's secure sum from its own result to its last message: the vector, and the replies."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.numpy
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from federation.compression import size_limit, unpack
from federation.errors import FederationError
from federation.privacy import packing
from federation.privacy.cohort import task_id
from federation.privacy.contributor import Contributor
from federation.privacy.count_vector import CountVector
from federation.privacy.integer_vector import IntegerVector
from federation.privacy.update_vector import UpdateVector
from federation.tensors import Layout
from federation.wire.blobs import BlobStore
from federation.wire.keys import Roster, short_fingerprint
from federation.wire.messages import EvaluateRequest, Task, TrainRequest
from federation.wire.secure_messages import SumReply, SumRequest
from federation.worker import TaskResult


@dataclass(frozen=True)
class SitePolicy:
    """What a site itself has decided about secure sums. The aggregator has no say in it."""

    members_dir: Path | None = None
    """Holds `<site>.pub` for each site that it will sum with. Without it, it joins no such sum."""
    required: bool = False
    """Whether it never sends a plain update or report."""
    min_sites: int = 3
    hides_counts: bool = False
    """Whether its heartbeats leave out boards and labels in plain rounds too."""

    @property
    def stance(self) -> Literal["unable", "able", "required"]:
        return "required" if self.required else "able" if self.members_dir else "unable"

    def reason_to_decline(self, task: Task) -> str | None:
        if task.secure is None:
            return "this site sends nothing but parts of secure sums" if self.required else None
        return None if self.members_dir else "this site has accepted no members to sum with"


def vector_of(task: Task, store: BlobStore) -> UpdateVector | CountVector | IntegerVector:
    """The layout of a secure request's sum."""
    assert task.secure
    if isinstance(task, EvaluateRequest):
        return CountVector(task.secure.classes)
    if not isinstance(task, TrainRequest):
        return IntegerVector(task.length)
    weights = safetensors.numpy.load(store.read(task.global_weights))
    return UpdateVector(weights, task.plan, task.secure)


class Session:
    """A site's answers in one secure sum.

    `keys` are the site's private signing key, and the raw public key of the aggregator.
    """

    def __init__(
        self,
        name: str,
        keys: tuple[Ed25519PrivateKey, bytes],
        policy: SitePolicy,
        task: Task,
        result: TaskResult,
        store: BlobStore,
    ) -> None:
        assert task.secure and policy.members_dir
        self.task, self._store, self._invited = task, store, task.secure.invited
        layout = vector_of(task, store)
        if not isinstance(layout, UpdateVector):
            vector = layout.encode(result.data)
        else:
            assert isinstance(task, TrainRequest)
            weights = safetensors.numpy.load(store.read(task.global_weights))
            limit = size_limit(Layout.of(weights), controls=False)
            update = unpack(result.data, name, result.samples, result.steps, limit)
            vector = layout.encode(update, np.random.default_rng())
        self._wide = layout.wide
        members = Roster(policy.members_dir).keys | {name: keys[0].public_key()}
        self.strangers = tuple(
            site
            for site, fingerprint in self._invited.items()
            if site not in members or short_fingerprint(members[site]) != fingerprint
        )
        """Invited sites that this one will not sum with."""
        identity = task_id(keys[1], task.model_dump_json())
        self._contributor = Contributor(name, keys[0], members, identity, policy.min_sites, vector)
        self.advert = self._contributor.advert
        self.replies: dict[str, SumReply] = {}

    def respond(self, request: SumRequest, approve: Callable[[Collection[str]], None]) -> SumReply:
        """A step that is asked for again gets the first answer, whatever it says this time."""
        if request.step not in self.replies:
            try:
                fields = self._answer(request, approve)
            except FederationError as error:
                fields = {"refusal": str(error)[:500]}
            place = request.model_dump(include={"round", "stage", "step"})
            self.replies[request.step] = SumReply.model_validate(place | fields)
        return self.replies[request.step]

    def _answer(
        self, request: SumRequest, approve: Callable[[Collection[str]], None]
    ) -> dict[str, object]:
        contributor = self._contributor
        if request.step == "share":
            names = self._invited.keys() - set(request.absent)
            return {"sealed": contributor.share(names, request.adverts)}
        if request.step == "mask":
            masked, signature = contributor.mask(request.absent, request.sealed)
            blob = self._store.put(packing.to_bytes(masked, self._wide))
            return {"blob": blob, "signature": signature}
        if request.step == "confirm":
            return {"signature": contributor.confirm(request.absent, request.signatures, approve)}
        return {"shares": contributor.unmask(dict(request.confirmations))}
