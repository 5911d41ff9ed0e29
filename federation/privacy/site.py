"""What a site lets out: its heartbeat, and each result plainly or as part of a secure sum."""

from collections.abc import Callable, Collection

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import BaseModel

from federation.privacy.contributor import UnsafeRequest
from federation.privacy.primitives import digest
from federation.privacy.session import Session, SitePolicy, Task
from federation.wire.blobs import BlobStore
from federation.wire.messages import Blob, SiteStatus, TrainRequest, subject_of
from federation.wire.secure_messages import SumReply, SumRequest
from federation.worker import TaskResult

_WITHHELD_NOTE = "it does not run the newest release; its own Model page says why"


class ConfirmedSum(BaseModel):
    """The last sum of a stage that the site helped to open."""

    contribution: str
    """Stands for the model and the site's labels, which settle what it added."""
    survivors: str


class SiteSums:
    """One secure sum at a time. `confirmed` is by stage, and `save` keeps it across restarts."""

    def __init__(
        self,
        name: str,
        keys: tuple[Ed25519PrivateKey, bytes],
        policy: SitePolicy,
        store: BlobStore,
        confirmed: dict[str, ConfirmedSum],
        save: Callable[[dict[str, ConfirmedSum]], None],
    ) -> None:
        self._name, self._keys, self._policy, self._store = name, keys, policy, store
        self._confirmed, self._save = confirmed, save
        self._session: Session | None = None
        self._contribution = ""

    def begin(self, task: Task, result: TaskResult, label_revision: int) -> Session:
        """With fresh keys. The result itself is kept only in memory."""
        lineage = task.lineage if isinstance(task, TrainRequest) else task.release.id
        self._contribution = digest(*subject_of(task), lineage, label_revision).hex()
        self._session = Session(self._name, self._keys, self._policy, task, result, self._store)
        return self._session

    def has_secrets_for(self, task: Task | None) -> bool:
        return self._session is not None and self._session.task == task

    def forget(self) -> None:
        self._session = None

    @property
    def blobs(self) -> list[Blob]:
        replies = self._session.replies.values() if self._session else ()
        return [reply.blob for reply in replies if reply.blob]

    def respond(self, request: SumRequest) -> SumReply:
        """For a step of the site's present task."""
        if self._session is None:
            place = request.model_dump(include={"round", "stage", "step"})
            return SumReply(**place, refusal="it has restarted, and its secrets for this are gone")
        return self._session.respond(request, lambda sites: self._approve(request.stage, sites))

    def _approve(self, stage: str, survivors: Collection[str]) -> None:
        """Two sums of the same contributions would differ by just the sites that one lacks."""
        now = ConfirmedSum(
            contribution=self._contribution, survivors=digest(*sorted(survivors)).hex()
        )
        before = self._confirmed.get(stage, now)
        if before.contribution == now.contribution and before.survivors != now.survivors:
            raise UnsafeRequest(
                "it has been in a sum for this model with other sites, and has no new label since"
            )
        self._confirmed = self._confirmed | {stage: now}
        self._save(self._confirmed)


def heartbeat(status: SiteStatus, policy: SitePolicy, secure_rounds: bool | None) -> SiteStatus:
    """`secure_rounds` is what the aggregator last said of itself, or None before it has."""
    able = policy.stance != "unable"
    changes: dict[str, object] = {"secure_sums": policy.stance}
    if policy.required or policy.hides_counts or (able and secure_rounds is not False):
        # A site that cannot join these rounds, or does not yet know, must not be chosen for one.
        joins = secure_rounds or not able or (secure_rounds is False and not policy.required)
        changes |= {
            "hides_counts": True,
            "samples": int(bool(joins and status.samples)),
            "label_revision": 0,
            "note": status.note and _WITHHELD_NOTE,
        }
    return status.model_copy(update=changes)
