"""A site's side of provisioning, when its private keys never leave its own machine."""

import secrets
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from agent.config import AgentConfig
from fedaoi.provision import configs, mosquitto
from fedaoi.provision.authority import Key, key_bytes, new_key
from fedaoi.provision.folder import SECRET, check_new_name
from fedaoi.provision.request import SigningRequest
from federation.errors import FederationError
from federation.wire.keys import (
    Roster,
    new_key_pair,
    public_pem,
    read_private_key,
    read_public_key,
)
from fileio.atomic import write_atomically
from service import toml_file
from service.config import load_config

MEMBERS = "members"
_NEXT_PASSWORD = "password.new"


def make_request(name: str, folder: Path, with_password: bool) -> tuple[Path, SigningRequest]:
    """Make a site's keys, and write its signing request.

    Keys that the folder has already are kept, which makes this a renewal.
    """
    check_new_name(name)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for file, key in (("signing.key", new_key_pair()[0]), ("tls.key", key_bytes(new_key()))):
        if not (folder / file).exists():
            write_atomically(folder / file, key, SECRET)
    password_hash = None
    if with_password:
        # The old password must go on working until the broker has the new one.
        if not (path := folder / _NEXT_PASSWORD).exists():
            write_atomically(path, f"{secrets.token_urlsafe(32)}\n".encode(), SECRET)
        password_hash = mosquitto.password_hash(path.read_text().strip())
    signing_key = read_private_key(folder / "signing.key")
    request = SigningRequest.make(name, signing_key, _tls_key(folder), password_hash)
    write_atomically(out := folder / f"{name}.request", request.model_dump_json(indent=1).encode())
    return out, request


def _tls_key(folder: Path) -> Key:
    try:
        key = serialization.load_pem_private_key((folder / "tls.key").read_bytes(), password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, Key):
        raise FederationError(f"{folder / 'tls.key'}: not an elliptic curve private key in PEM")
    return key


def check_returned(returned: Path, folder: Path) -> Ed25519PublicKey:
    """The aggregator's key, once the returned folder is known to be for this site's keys."""
    if not (folder / "signing.key").is_file():
        raise FederationError(
            f"{folder} has no keys: give the folder of `fedaoi provision request`"
        )
    aggregator = read_public_key(returned / "aggregator.pub")
    own = read_private_key(folder / "signing.key").public_key()
    certified = True
    if (certificate := returned / "tls.pem").exists():
        try:
            parsed = x509.load_pem_x509_certificate(certificate.read_bytes())
        except ValueError:
            raise FederationError(f"{certificate}: not a certificate in PEM") from None
        certified = parsed.public_key() == _tls_key(folder).public_key()
    if not certified or read_public_key(returned / "signing.pub") != own:
        raise FederationError(f"{returned} answers another request than that of {folder}")
    if (known := folder / "aggregator.pub").exists() and read_public_key(known) != aggregator:
        raise FederationError(f"{returned} is of another federation; to change, delete {known}")
    return aggregator


def _first_config(offered: Path, allow_plain: bool) -> str:
    """The operator's config with the site's own `[learning.privacy]` table."""
    text, usual = toml_file.read_text(offered), configs.site_privacy()
    learning = load_config(offered, AgentConfig).learning
    if "privacy" in learning.model_fields_set and usual not in text:
        raise FederationError(
            f"{offered}: [learning.privacy] is for the site to set; remove that table, and run "
            "this again"
        )
    return f"{text.replace(usual, '')}\n{configs.site_privacy(required=not allow_plain)}"


def _check_kept_config(path: Path, allow_plain: bool) -> None:
    """A site's config is never rewritten, so it must say itself whether updates may go plainly."""
    privacy = load_config(path, AgentConfig).learning.privacy
    if "require_secure_aggregation" not in privacy.model_fields_set:
        raise FederationError(
            f'{path}: under [learning.privacy], set members_dir = "{MEMBERS}" and '
            "require_secure_aggregation = true, or false to let others see this site's updates"
        )
    if allow_plain and privacy.require_secure_aggregation:
        raise FederationError(f"{path} stays as it is; set require_secure_aggregation there")


def take_returned(returned: Path, folder: Path, allow_plain: bool = False) -> None:
    """Put the operator's files beside the site's keys.

    A first config requires secure aggregation unless `allow_plain`. One that is there already
    stays, and so does the list of members.
    """
    if (config := folder / "agent.toml").exists():
        _check_kept_config(config, allow_plain)
    else:
        write_atomically(config, _first_config(returned / config.name, allow_plain).encode())
    for name in ("aggregator.pub", "ca.pem", "tls.pem"):
        if (returned / name).exists():
            write_atomically(folder / name, (returned / name).read_bytes())
    (folder / MEMBERS).mkdir(exist_ok=True)
    if (folder / _NEXT_PASSWORD).exists():
        (folder / _NEXT_PASSWORD).replace(folder / "password")


def read_members(folder: Path) -> dict[str, Ed25519PublicKey]:
    """Read the sites' public keys. Raises `FederationError` if any cannot be read."""
    roster = Roster(folder)
    if roster.problems:
        raise FederationError(roster.problems[0])
    return roster.keys


def write_members(members: dict[str, Ed25519PublicKey], folder: Path) -> None:
    """Replace the public keys in `folder` with these."""
    for name, key in members.items():
        write_atomically(folder / f"{name}.pub", public_pem(key))
    for path in folder.glob("*.pub"):
        if path.stem not in members:
            path.unlink()
