"""Whole numbers that are too large for one word, as words whose sum gives their exact sum."""

import numpy as np

from federation import class_sums
from federation.errors import FederationError
from federation.privacy.primitives import Words

_BASE = 1 << 21
"""Each number is two signed digits in this base, so a word holds the digits of 1,000 sites."""


class IntegerVector:
    """A one for each site, then the low digits of `length` numbers, then their high digits."""

    def __init__(self, length: int) -> None:
        self.size = self.wide = 1 + 2 * length

    def encode(self, numbers: bytes) -> Words:
        high, low = np.divmod(class_sums.from_bytes(numbers) + _BASE // 2, _BASE)
        return np.hstack([1, low - _BASE // 2, high]).astype(np.uint32)

    def decode(self, total: Words, sites: int) -> bytes:
        if total[0] != sites:
            raise FederationError("the sum is garbled: a site did not mask as it should")
        low, high = total[1:].astype(np.int32).astype(np.int64).reshape(2, -1)
        return class_sums.to_bytes(high * _BASE + low)
