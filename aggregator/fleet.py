"""Which sites are online, from the statuses that they send."""

import math
import time
from collections.abc import Mapping

from federation.wire.keys import Roster
from federation.wire.messages import SiteStatus

MISSED_HEARTBEATS = 3
SLACK_SECONDS = 5.0
ROLL_CALL_SECONDS = 5.0
CLONE_SECONDS = 20.0


class Fleet:
    """The enrolled sites, and what each last said of itself."""

    def __init__(
        self, roster: Roster, known: Mapping[str, tuple[float, SiteStatus]], secure: bool = False
    ) -> None:
        """`secure` says whether rounds use secure aggregation."""
        self.roster, self._secure = roster, secure
        self.seen = dict(known)
        """Each site's last status, and its time by the wall clock, for people to read."""
        self._heard_at: dict[str, float] = {}
        self._earlier_instance: dict[str, str] = {}
        self._cloned_at: dict[str, float] = {}
        self.connected_at = math.inf
        """By `time.monotonic`. Infinite while the broker is away."""
        self._listened_at, self._resumed_at = math.inf, -math.inf

    def note_listening(self) -> None:
        """Call this often. A long gap is the aggregator's own stall, and no site's silence."""
        now = time.monotonic()
        if now - self._listened_at > SLACK_SECONDS:
            self._resumed_at = now
        self._listened_at = now

    def record_status(self, site: str, status: SiteStatus) -> None:
        if (last := self.status(site).instance) != status.instance:
            # A restart changes the instance once. An earlier instance that comes back means that
            # two stations use this site's name.
            if status.instance and status.instance == self._earlier_instance.get(site):
                self._cloned_at[site] = time.monotonic()
            self._earlier_instance[site] = last
        self.seen[site] = time.time(), status
        self._heard_at[site] = time.monotonic()

    def status(self, site: str) -> SiteStatus:
        return self.seen[site][1] if site in self.seen else SiteStatus()

    def link_problem(self, site: str) -> str | None:
        """Why a site that is heard from still cannot be relied on."""
        if self._is_cloned(site):
            return "two machines use its name and keys, and push each other off the broker"
        if self.is_online(site) and self.status(site).flapping:
            return "its connection to the broker keeps dropping"
        return None

    def why_excluded(self, site: str) -> str | None:
        """Why a site can neither train nor score in this fleet's rounds. It still gets releases."""
        stance = self.status(site).secure_sums
        if site not in self.seen:
            return None
        if self._secure and stance == "unable":
            return "cannot join secure rounds: upgrade it, and set learning.privacy.members_dir"
        if not self._secure and stance == "required":
            return "requires secure aggregation, which this aggregator does not use"
        return None

    def _is_cloned(self, site: str) -> bool:
        return time.monotonic() - self._cloned_at.get(site, -math.inf) < CLONE_SECONDS

    def _is_recent(self, site: str, heard_at: float) -> bool:
        status = self.status(site)
        timeout = MISSED_HEARTBEATS * status.heartbeat_seconds + SLACK_SECONDS
        return site in self.roster.keys and status.online and time.monotonic() - heard_at < timeout

    def is_online(self, site: str) -> bool:
        return self._is_recent(site, self._heard_at.get(site, -math.inf))

    def may_be_online(self, site: str) -> bool:
        """Like `is_online`, but silence counts only from the last reconnection or stall here."""
        since = max(self.connected_at, self._resumed_at)
        return self.is_online(site) or self._is_recent(site, since)

    def online(self) -> list[str]:
        return [site for site in self.roster.keys if self.is_online(site)]

    def present(self) -> list[str]:
        """The sites that could be asked now: none until the roll call has had time for answers."""
        online = self.online()
        listening = time.monotonic() - self.connected_at
        if listening < (0 if len(online) == len(self.roster.keys) else ROLL_CALL_SECONDS):
            return []
        return [site for site in online if not (self._is_cloned(site) or self.why_excluded(site))]

    def ready(self) -> list[str]:
        """The sites that are present and have boards to train on."""
        return [site for site in self.present() if self.status(site).samples]

    def wants_round(self) -> bool:
        """Whether a site that keeps its counts to itself has enough new labels."""
        statuses = map(self.status, self.ready())
        return any(status.hides_counts and status.has_new_labels for status in statuses)

    def new_labels(self, learned: Mapping[str, int]) -> int:
        revisions = {site: self.status(site).label_revision for site in self.ready()}
        # A revision below the learned one means that the station was set up anew, with a new count.
        return sum(
            revision - learned.get(site, 0) if revision >= learned.get(site, 0) else revision
            for site, revision in revisions.items()
        )

    def samples(self) -> dict[str, int]:
        return {site: self.status(site).samples for site in self.roster.keys}
