"""The bytes of a message: a version, then a signature and JSON, or else a chunk of a file."""

import struct
from dataclasses import dataclass
from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import ValidationError

from federation.errors import FederationError
from federation.wire.fields import Message

VERSION = 1
MAX_MESSAGE_BYTES = 100_000
CHUNK_BYTES = 1 << 16
SIGNATURE_BYTES = 64
CHUNK_HEADER = struct.Struct("!B32sI")

Kind = TypeVar("Kind", bound=Message)


def _signed(topic: str, body: bytes) -> bytes:
    """Signing the topic ties a message to its kind, its direction and its site."""
    return b"fedaoi\0%d\0%b\0%b" % (VERSION, topic.encode(), body)


def encode_signed(key: Ed25519PrivateKey, topic: str, message: Message) -> bytes:
    body = message.model_dump_json().encode()
    return bytes([VERSION]) + key.sign(_signed(topic, body)) + body


def decode_signed(key: Ed25519PublicKey, topic: str, payload: bytes, kind: type[Kind]) -> Kind:
    _check_frame(payload, 1 + SIGNATURE_BYTES)
    signature, body = payload[1 : 1 + SIGNATURE_BYTES], payload[1 + SIGNATURE_BYTES :]
    try:
        key.verify(signature, _signed(topic, body))
        return kind.model_validate_json(body)
    except InvalidSignature:
        raise FederationError("its signature does not match the sender's key") from None
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))[:100]
        raise FederationError(f"it is malformed: {place!r}: {fault['msg']}") from None


def _check_frame(payload: bytes, header_bytes: int) -> None:
    if payload and payload[0] != VERSION:
        raise FederationError(f"it is of protocol version {payload[0]}, and this end has {VERSION}")
    if not header_bytes < len(payload) <= MAX_MESSAGE_BYTES:
        raise FederationError(f"{len(payload)} bytes is no size for a message")


@dataclass(frozen=True)
class Chunk:
    """A piece of a file. It is unsigned, as a signed message holds the whole file's hash."""

    sha256: str
    index: int
    data: bytes

    def to_bytes(self) -> bytes:
        return CHUNK_HEADER.pack(VERSION, bytes.fromhex(self.sha256), self.index) + self.data

    @classmethod
    def from_bytes(cls, payload: bytes) -> "Chunk":
        _check_frame(payload, CHUNK_HEADER.size)
        _, digest, index = CHUNK_HEADER.unpack_from(payload)
        return cls(digest.hex(), index, payload[CHUNK_HEADER.size :])
