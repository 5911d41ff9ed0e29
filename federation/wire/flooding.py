"""How much one site may send, so that a flood from it does not hold up the others."""

import time
from collections.abc import Callable
from dataclasses import dataclass

MESSAGES_A_SECOND, BURST = 200, 1000
MUTE_SECONDS = 30.0


@dataclass
class _Bucket:
    tokens: float
    filled_at: float


class FloodGuard:
    """A token bucket for each site. Chunks that were asked for are free."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._buckets: dict[str, _Bucket] = {}
        self._muted_until: dict[str, float] = {}

    def _bucket(self, site: str) -> _Bucket:
        return self._buckets.setdefault(site, _Bucket(BURST, self._clock()))

    def expect(self, site: str, messages: int) -> None:
        """Allow a site this many further messages, which it has been asked for."""
        bucket = self._bucket(site)
        bucket.tokens = min(bucket.tokens + messages, 2 * BURST)

    def admits(self, site: str) -> bool:
        """Counts one message. A site that runs out of tokens is muted for a while."""
        now, bucket = self._clock(), self._bucket(site)
        if now < self._muted_until.get(site, now):
            return False
        refilled = min(bucket.tokens + (now - bucket.filled_at) * MESSAGES_A_SECOND, BURST)
        bucket.tokens, bucket.filled_at = max(bucket.tokens, refilled) - 1, now
        if bucket.tokens < 0:
            self._muted_until[site] = now + MUTE_SECONDS
        return bucket.tokens >= 0

    def muted(self) -> set[str]:
        now = self._clock()
        return {site for site, until in list(self._muted_until.items()) if until > now}
