"""What a site lets out: its heartbeat, and each result plainly or as part of a secure sum."""

import json
from collections.abc import Callable, Collection

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from federation.privacy.contributor import UnsafeRequest
from federation.privacy.primitives import digest
from federation.privacy.session import Session, SitePolicy
from federation.wire.blobs import BlobStore
from federation.wire.fields import Blob
from federation.wire.messages import NamingTask, SiteStatus, Task, TrainRequest
from federation.wire.secure_messages import SumReply, SumRequest
from federation.worker import TaskResult

_WITHHELD_NOTE = "it does not run the newest release; its own Model page says why"


def _contribution_id(task: Task, result: TaskResult, label_revision: int) -> str | None:
    """An id that is equal for two sums to which the site adds the same thing.

    It leaves out whatever the aggregator could vary at no cost, such as the round and the lineage.
    A classifier's sums have none: they last from round to round, so no site could join or leave.
    """
    if isinstance(task, NamingTask):
        return None
    if isinstance(task, TrainRequest):
        return digest(task.stage, task.global_weights.sha256, label_revision).hex()
    # Most new labels are not held out, so the counts themselves say whether anything has changed.
    counts = json.dumps(json.loads(result.data)["candidate"], sort_keys=True)
    return digest(task.stage, task.candidate.id, counts).hex()


class SiteSums:
    """One secure sum at a time.

    `confirmed` has every sum that the site has helped to open: for the id of its contribution, a
    hash of the sites in the sum. `save` keeps that across restarts.
    """

    def __init__(
        self,
        name: str,
        keys: tuple[Ed25519PrivateKey, bytes],
        policy: SitePolicy,
        store: BlobStore,
        confirmed: dict[str, str],
        save: Callable[[dict[str, str]], None],
    ) -> None:
        self._name, self._keys, self._policy, self._store = name, keys, policy, store
        self._confirmed, self._save = confirmed, save
        self._session: Session | None = None
        self._contribution: str | None = None

    def begin(self, task: Task, result: TaskResult, label_revision: int) -> Session:
        """Start a secure sum of this result, with fresh keys. The result stays in memory alone."""
        self._contribution = _contribution_id(task, result, label_revision)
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
        """Answer one step of the present sum."""
        if self._session is None:
            place = request.model_dump(include={"round", "stage", "step"})
            return SumReply(**place, refusal="it has restarted, and its secrets for this are gone")
        return self._session.respond(request, self._approve)

    def _approve(self, survivors: Collection[str]) -> None:
        """Two sums of the same contributions would differ by just the sites that one lacks."""
        if self._contribution is None:
            return
        sites = digest(*sorted(survivors)).hex()
        if self._confirmed.get(self._contribution, sites) != sites:
            raise UnsafeRequest(
                "it has been in a sum for this model with other sites, and has no new label since"
            )
        self._confirmed = self._confirmed | {self._contribution: sites}
        self._save(self._confirmed)


def disclosed(status: SiteStatus, policy: SitePolicy, secure_rounds: bool | None) -> SiteStatus:
    """The status without the counts that this site keeps to itself.

    `secure_rounds` is what the aggregator last said of itself, or None before it has.
    """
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
