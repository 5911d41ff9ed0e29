"""Ed25519 signing keys as PEM files, and the folder that says which sites are enrolled."""

import hashlib
import logging
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from federation.errors import FederationError
from federation.wire.topics import check_site_name

log = logging.getLogger(__name__)

PEM = serialization.Encoding.PEM


def new_key_pair() -> tuple[bytes, bytes]:
    """The contents of a private and of a public key file."""
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(
        PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private, public_pem(key.public_key())


def public_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def read_private_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(_read(path), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise FederationError(f"{path}: not an unencrypted Ed25519 private key in PEM")
    return key


def read_public_key(path: Path) -> Ed25519PublicKey:
    return parse_public_key(_read(path), str(path))


def parse_public_key(pem: bytes, source: str) -> Ed25519PublicKey:
    try:
        key = serialization.load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise FederationError(f"{source}: not an Ed25519 public key in PEM")
    return key


def fingerprint_of(key: Ed25519PublicKey) -> str:
    """The first 128 bits of a key's SHA-256, in groups that people can read to each other."""
    digits = hashlib.sha256(key.public_bytes_raw()).hexdigest()[:32]
    return "-".join(digits[at : at + 4] for at in range(0, len(digits), 4))


def short_fingerprint(key: Ed25519PublicKey) -> str:
    """The start of a fingerprint, to notice a new key by. It is too short to prove identity."""
    return fingerprint_of(key)[:9]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise FederationError(f"{path}: cannot read the key: {error.strerror}") from None


class Roster:
    """A site is enrolled for as long as the folder holds its `<site>.pub`."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise FederationError(f"{folder}: the folder of sites' public keys does not exist")
        self._folder = folder
        self.keys: dict[str, Ed25519PublicKey] = {}
        self.problems: list[str] = []
        self.refresh()

    def refresh(self) -> None:
        keys, problems = {}, []
        for path in sorted(self._folder.glob("*.pub")):
            try:
                check_site_name(path.stem)
                keys[path.stem] = read_public_key(path)
            except FederationError as error:
                problems.append(str(error))
        for problem in set(problems) - set(self.problems):
            log.warning("A site is left out: %s", problem)
        self.keys, self.problems = keys, problems
