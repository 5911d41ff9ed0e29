"""A phase's secure sum: asks the sites step by step, and goes on without those that drop out."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

from aggregator.rounds.context import Context
from federation.errors import FederationError
from federation.privacy import packing
from federation.privacy.cohort import task_id
from federation.privacy.collector import Collector
from federation.privacy.session import vector_of
from federation.wire.endpoint import Endpoint
from federation.wire.fields import Blob, lane_of
from federation.wire.messages import Reply, Task
from federation.wire.secure_messages import SumReply, SumRequest


def without_strangers(replies: Mapping[str, Reply]) -> dict[str, str]:
    """The sites to leave out, with reasons, so that all the rest have accepted each other.

    The one with the most conflicts goes first, so that a newcomer waits and the fleet does not.
    """
    conflicts = {(site, other) for site, reply in replies.items() for other in reply.strangers}
    conflicts = {pair for pair in conflicts if pair[1] in replies}
    left_out = {}
    while conflicts:
        counts = Counter(site for pair in conflicts for site in pair)
        site = max(sorted(counts), key=counts.__getitem__)
        unaccepted = sorted(one for one, other in conflicts if other == site)
        unknown = sorted(other for one, other in conflicts if one == site)
        left_out[site] = (
            f"not accepted as a member by {', '.join(unaccepted[:5])}"
            if unaccepted
            else f"it has not accepted {', '.join(unknown[:5])} as a member"
        )
        conflicts = {pair for pair in conflicts if site not in pair}
    return left_out


class SecureSum:
    """The aggregator's side of one secure sum. It is not saved, so a restart abandons it."""

    def __init__(
        self, context: Context, endpoint: Endpoint, task: Task, replies: Mapping[str, Reply]
    ) -> None:
        """Raises `FederationError` if too few of the sites that replied can sum together."""
        assert task.secure
        self._context, self._endpoint = context, endpoint
        self._layout = vector_of(task, endpoint.store)
        self.left = without_strangers(replies)
        """Why each site that was asked is not in the sum."""
        self._collector = Collector(
            task_id(endpoint.public_key, task.model_dump_json()),
            (task.round, task.stage),
            task.secure.invited,
            {s: r.advert for s, r in replies.items() if r.advert and s not in self.left},
            dict(context.fleet.roster.keys),
            context.config.privacy.min_sites,
        )
        for site in replies.keys() - self._collector.asked - self.left.keys():
            self.left[site] = "it asks for more sites than there are"
        self.last_refusal = ""
        self._position = task.round, task.stage
        self._lane = lane_of(task.stage)
        self._enter_step()

    def _enter_step(self) -> None:
        self._awaited = set(self._collector.asked)
        self._fetching: dict[str, SumReply] = {}
        self._began = self._heard = time.monotonic()

    def task(self, site: str) -> SumRequest | None:
        waits = site in self._awaited and site not in self._fetching
        return self._collector.request(site) if waits else None

    def offer(self, site: str, reply: SumReply) -> None:
        """Replies to another step are late or repeated, and change nothing."""
        collector = self._collector
        current = (reply.round, reply.stage, reply.step) == (*self._position, collector.step)
        if not current or site not in self._awaited or site in self._fetching:
            return
        self._heard = time.monotonic()
        try:
            if reply.refusal:
                raise FederationError(reply.refusal)
            collector.check(site, reply)
            size = packing.packed_size(self._layout.size, self._layout.wide)
            if reply.step == "mask" and (reply.blob is None or reply.blob.size != size):
                raise FederationError(f"its masked vector is not of {size} bytes")
        except FederationError as error:
            self._drop(site, f"left the secure sum: {error}")
            return
        if reply.step == "mask" and reply.blob and not self._endpoint.store.has(reply.blob):
            self._fetching[site] = reply
            self._endpoint.fetch(site, reply.blob, self._lane)
        else:
            self._take(site, reply)

    def arrived(self, site: str, blob: Blob) -> None:
        if site in self._fetching and self._fetching[site].blob == blob:
            self._take(site, self._fetching.pop(site))

    def _take(self, site: str, reply: SumReply) -> None:
        self._collector.replies[site] = reply
        self._awaited.remove(site)
        self._heard = time.monotonic()

    def _drop(self, site: str, reason: str) -> None:
        self._awaited.discard(site)
        # After these steps the site's vector is in the sum, even if the site drops out.
        if self._collector.step in ("share", "mask"):
            self.left[site] = reason
        self.last_refusal = f"{site} {reason}"

    def is_waiting(self) -> bool:
        """Whether the step should wait longer. Replies from others keep it open, up to a limit."""
        config, fleet, now = self._context.config, self._context.fleet, time.monotonic()
        if now - self._began >= config.deadline_seconds(self._lane):
            return False
        patient = now - self._heard < config.privacy.step_seconds
        awaited = self._awaited if patient else self._fetching
        return any(map(fleet.may_be_online, awaited))

    @property
    def is_last_step(self) -> bool:
        return self._collector.step == "unmask"

    def advance(self) -> None:
        """Go on to the next step. Raises `FederationError` if too few sites are left."""
        collector = self._collector
        self._endpoint.stop_fetching(lane=self._lane)
        for site in sorted(self._awaited):
            self._drop(site, f"dropped out at the step {collector.step}")
        replied, was_summed = set(collector.replies), collector.step == "confirm"
        collector.advance()
        for site in () if was_summed else replied - collector.asked:
            self.left[site] = "it asks for more sites than are left"
        self._enter_step()

    def open(self) -> Any:
        """The sum, as its vector's `decode` gives it. Raises `FederationError`."""

        def masked(reply: SumReply) -> Any:
            assert reply.blob
            return packing.from_bytes(self._endpoint.store.read(reply.blob), self._layout.wide)

        total = self._collector.open(masked)
        return self._layout.decode(total, len(self._collector.survivors))
