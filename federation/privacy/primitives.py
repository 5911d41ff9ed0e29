"""The cryptography of a secure sum, all of it from `cryptography` and PyCryptodome.

A secret is 16 random bytes, as PyCryptodome's Shamir sharing takes them, so the level is 128 bits.
"""

import hashlib
import secrets
from collections.abc import Mapping

import numpy as np
from Cryptodome.Protocol.SecretSharing import Shamir
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from federation.errors import FederationError

SECRET_BYTES = 16
Words = NDArray[np.uint32]
"""A vector of integers modulo 2**32."""

_NONCE = bytes(12)
"""Each key that seals shares is for one direction of one pair in one sum, and is used once."""


def new_secret() -> bytes:
    return secrets.token_bytes(SECRET_BYTES)


def digest(*parts: bytes | str | int) -> bytes:
    """SHA-256 of the parts, each with its length, so that no two lists give the same bytes."""
    encoded = (part if isinstance(part, bytes) else str(part).encode() for part in parts)
    return hashlib.sha256(b"".join(len(part).to_bytes(4) + part for part in encoded)).digest()


def _derive(secret: bytes, purpose: bytes, length: int) -> bytes:
    return HKDF(hashes.SHA256(), length, salt=None, info=purpose).derive(secret)


class AgreementKey:
    """An X25519 key made from a secret, so that shares of the secret can bring it back."""

    def __init__(self, secret: bytes) -> None:
        self._key = X25519PrivateKey.from_private_bytes(_derive(secret, b"fedaoi x25519", 32))
        self.public = self._key.public_key().public_bytes_raw()

    def agree(self, peer: bytes, purpose: bytes) -> bytes:
        """A secret that the owner of the public key `peer` can work out too."""
        try:
            shared = self._key.exchange(X25519PublicKey.from_public_bytes(peer))
        except ValueError:
            raise FederationError("a site's key for the round is no usable key") from None
        return _derive(shared, purpose, SECRET_BYTES)


def mask(seed: bytes, size: int) -> Words:
    """The key stream of AES in counter mode."""
    stream = Cipher(algorithms.AES(seed), modes.CTR(bytes(16))).encryptor().update(bytes(4 * size))
    return np.frombuffer(stream, "<u4")


def seal(key: bytes, plain: bytes) -> bytes:
    return AESGCM(key).encrypt(_NONCE, plain, None)


def unseal(key: bytes, sealed: bytes) -> bytes | None:
    """Decrypt a message. It is None if made with another key, or changed on the way."""
    try:
        return AESGCM(key).decrypt(_NONCE, sealed, None)
    except InvalidTag:
        return None


def split(secret: bytes, threshold: int, count: int) -> list[bytes]:
    """Split a secret into `count` shares. Any `threshold` give it, and fewer say nothing."""
    return [share for _, share in Shamir.split(threshold, count, secret, False)]


def combine(shares: Mapping[int, bytes]) -> bytes:
    """Recover a secret from its shares, by their positions in the list that `split` gave."""
    return bytes(Shamir.combine([(at + 1, share) for at, share in shares.items()], False))


def sign(key: Ed25519PrivateKey, statement: bytes) -> bytes:
    # The prefix keeps these apart from the signatures of messages, which use the same keys.
    return key.sign(b"fedaoi secure sum\0" + statement)


def is_signed(key: Ed25519PublicKey, statement: bytes, signature: bytes) -> bool:
    try:
        key.verify(signature, b"fedaoi secure sum\0" + statement)
    except InvalidSignature:
        return False
    return True
