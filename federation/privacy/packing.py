"""A masked vector as bytes. Words after the first `wide` are summed modulo 2**24."""

import numpy as np

from federation.privacy.primitives import Words


def packed_size(size: int, wide: int) -> int:
    return 3 * size + wide


def to_bytes(words: Words, wide: int) -> bytes:
    octets = words.astype("<u4").view(np.uint8).reshape(-1, 4)
    return octets[:wide].tobytes() + octets[wide:, :3].tobytes()


def from_bytes(data: bytes, wide: int) -> Words:
    narrow = np.frombuffer(data, np.uint8, offset=4 * wide).reshape(-1, 3)
    padded = np.pad(narrow, ((0, 0), (0, 1))).view("<u4").ravel()
    return np.concatenate([np.frombuffer(data, "<u4", wide), padded])
