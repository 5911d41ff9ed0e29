import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from federation.errors import FederationError
from federation.wire.envelope import Chunk, decode_signed, encode_signed
from federation.wire.fields import Blob
from federation.wire.keys import Roster, new_key_pair, read_private_key, read_public_key
from federation.wire.messages import ChunkRequest, ModelFiles, Release, SiteStatus

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
TOPIC = "fedaoi/up/north/status"
SEALED = encode_signed(KEY, TOPIC, SiteStatus(samples=7))
DIGEST = "a" * 64


def test_a_message_comes_back_as_it_was():
    assert decode_signed(KEY.public_key(), TOPIC, SEALED, SiteStatus) == SiteStatus(samples=7)


def test_a_change_to_any_byte_is_noticed():
    for at in range(len(SEALED)):
        tampered = SEALED[:at] + bytes([SEALED[at] ^ 1]) + SEALED[at + 1 :]
        with pytest.raises(FederationError):
            decode_signed(KEY.public_key(), TOPIC, tampered, SiteStatus)


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (b"", "0 bytes is no size"),
        (b"\1" * 100_001, "100001 bytes is no size"),
        (b"\2" + SEALED[1:], "protocol version 2, and this end has 1"),
        (encode_signed(KEY, "fedaoi/up/south/status", SiteStatus()), "signature"),
        (encode_signed(Ed25519PrivateKey.generate(), TOPIC, SiteStatus()), "signature"),
    ],
    ids=["empty", "huge", "newer", "another topic", "another key"],
)
def test_what_is_refused(payload, message):
    with pytest.raises(FederationError, match=message):
        decode_signed(KEY.public_key(), TOPIC, payload, SiteStatus)


def release_with(name, size):
    files = {name: Blob.model_construct(sha256=DIGEST, size=size)}
    model = ModelFiles.model_construct(id=DIGEST, fingerprint=DIGEST, files=files)
    return Release.model_construct(sequence=1, model=model)


@pytest.mark.parametrize(
    "message",
    [
        SiteStatus.model_construct(samples=-1),
        SiteStatus.model_construct(note="x" * 501),
        ChunkRequest.model_construct(sha256=DIGEST, chunks=tuple(range(9))),
        ChunkRequest.model_construct(sha256="../aggregator.db", chunks=(0,)),
        release_with("../lineup.json", 1),
        release_with("model.onnx", 2**40),
    ],
)
def test_even_a_signed_message_is_held_to_the_limits(message):
    with pytest.raises(FederationError, match="malformed"):
        decode_signed(KEY.public_key(), TOPIC, encode_signed(KEY, TOPIC, message), type(message))


def test_a_chunk_carries_the_version_too():
    chunk = Chunk(DIGEST, 3, b"data")
    assert Chunk.from_bytes(chunk.to_bytes()) == chunk
    with pytest.raises(FederationError, match="protocol version 9"):
        Chunk.from_bytes(b"\x09" + chunk.to_bytes()[1:])


def test_the_roster_follows_its_folder_and_names_what_it_cannot_use(tmp_path):
    private, public = new_key_pair()
    for name, data in {
        "north": public,
        "South": public,
        "aggregator": public,
        "x": private,
    }.items():
        (tmp_path / f"{name}.pub").write_bytes(data)
    roster = Roster(tmp_path)
    assert roster.keys == {"north": read_private_key(tmp_path / "x.pub").public_key()}
    assert len(roster.problems) == 3 and "x.pub: not an Ed25519 public key" in roster.problems[2]
    (tmp_path / "north.pub").unlink()
    roster.refresh()
    assert roster.keys == {}
    with pytest.raises(FederationError, match=r"north\.pub: cannot read the key: No such file"):
        read_public_key(tmp_path / "north.pub")
