"""A provisioning folder: `authority/` stays with the operator, and each other goes to a machine."""

import fcntl
import os
import re
import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from itertools import product
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes

from fedaoi.provision import configs, mosquitto
from fedaoi.provision.authority import PEM, Authority, key_bytes, new_key
from fedaoi.provision.ledger import (
    AUTHORITY,
    BROKER,
    NOT_SITES,
    FederationSetup,
    Identity,
    Ledger,
    Revocation,
)
from fedaoi.provision.request import SigningRequest
from federation.errors import FederationError
from federation.wire.keys import new_key_pair
from federation.wire.topics import AGGREGATOR, check_site_name
from fileio.atomic import commit_file, sync, write_atomically

LEDGER = Path(AUTHORITY, "ledger.json")
PUBLIC, SECRET = 0o644, 0o600


class Provisioning:
    """Adds, renews and revokes identities.

    Each change checks all its names before it writes, and can be run again if it was cut short.
    """

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder = folder
        self.ledger = ledger
        self._setup = ledger.setup

    def folder_of(self, name: str) -> Path:
        return self.folder / name if name in NOT_SITES else self.folder / "sites" / name

    def initialise(self, sites: Sequence[str], days: int, final_place: Path) -> None:
        """Write a new federation into a draft folder, which will be moved to `final_place`."""
        if not self._setup.existing_broker:
            key = new_key()
            self._write(AUTHORITY, "ca.key", key_bytes(key), SECRET)
            self._set_authority(Authority.self_signed(key))
            self._enrol(BROKER, days)
            self._write(
                BROKER, "mosquitto.conf", mosquitto.config(self._setup, final_place / BROKER)
            )
        self._enrol(AGGREGATOR, days)
        self._write(AGGREGATOR, "aggregator.toml", configs.aggregator(self._setup))
        self.add(sites, days)

    def add(self, sites: Sequence[str], days: int) -> None:
        """Give each site its keys and a first config. Certificates last for `days`."""
        for name in sites:
            check_new_name(name, sites)
            if name in self.ledger.identities:
                self._write_access_files()  # completes an earlier run that was cut short
                raise FederationError(f"{name} is a site already; for new keys, revoke it first")
        for name in sites:
            self._enrol(name, days)
            self._write_site_files(name)
        for name, member in product(sites, self.ledger.sites) if self._setup.secure else ():
            self._write(name, f"members/{member}.pub", self._signing_key(member))
        self._write_access_files()

    def sign(self, request: SigningRequest, days: int) -> None:
        """Admit a site by its public keys, or renew one whose signing key is the same."""
        name, ledger = request.name, self.ledger
        check_new_name(name)
        identity = ledger.identities.get(name) or Identity(signing_key=request.signing_key)
        if identity.signing_key != request.signing_key:
            raise FederationError(f"{name} is a site already; for new keys, revoke it first")
        if any(entry.signing_key == request.signing_key for entry in ledger.revocations):
            raise FederationError(f"these keys were revoked; {name} must make new ones")
        for other in ledger.identities.keys() - {name}:
            if self._signing_key(other) == request.signing_key:
                raise FederationError(f"these keys are those of {other}")
        if self._setup.existing_broker and not request.password_hash:
            raise FederationError("this broker takes passwords: request with --existing-broker")
        identity.own_keys, ledger.identities[name] = True, identity
        if self._setup.existing_broker:
            identity.password_hash = request.password_hash
        else:
            self._issue_certificate(name, days, request.tls_key)
        for file in ("signing.key", "tls.key", "password"):  # left from an earlier identity
            (self.folder_of(name) / file).unlink(missing_ok=True)
        self._write(name, "signing.pub", request.signing_key)
        self._write_ca_certificate(name)
        self._write_site_files(name)
        self._write_access_files()

    def _write_site_files(self, name: str) -> None:
        self._write(name, "aggregator.pub", self._signing_key(AGGREGATOR))
        if not (self.folder_of(name) / "agent.toml").exists():
            self._write(name, "agent.toml", configs.agent(self._setup, name))

    def renew(self, names: Sequence[str], days: int) -> None:
        """Issue new certificates or passwords.

        A certificate keeps its key, so that no secret need travel. A password is replaced.
        """
        self._check_known(names)
        for name in names:
            if self._setup.existing_broker and self.ledger.identities[name].own_keys:
                raise FederationError(f"{name} makes its own password: sign a new request of its")
        for name in sorted(set(names), key=lambda name: name != AUTHORITY):
            if name == AUTHORITY:
                self._set_authority(Authority.self_signed(self._authority.key))
                for holder in self.ledger.identities.keys() - {AUTHORITY}:
                    self._write_ca_certificate(holder)
            elif self._setup.existing_broker:
                self._issue_password(name)
            else:
                self._issue_certificate(name, days)
        self._write_access_files()

    def revoke(self, sites: Sequence[str]) -> None:
        """Remove sites from the aggregator's roster, and deny them at the broker."""
        ledger = self.ledger
        self._check_known([name for name in sites if name not in ledger.revoked])
        if others := set(sites) & set(NOT_SITES):
            raise FederationError(f"the {min(others)} is not a site, and cannot be revoked")
        for name in sites:
            if identity := ledger.identities.pop(name, None):
                entry = Revocation(
                    name=name,
                    time=datetime.now(UTC),
                    serials=identity.serials,
                    signing_key=identity.signing_key,
                )
                ledger.revocations.append(entry)
        self._write_access_files()

    def _check_known(self, names: Sequence[str]) -> None:
        for name in names:
            if name in self.ledger.revoked:
                raise FederationError(f"{name} was revoked; add it again to give it new keys")
            if name not in self.ledger.identities:
                known = ", ".join(sorted(self.ledger.identities))
                raise FederationError(f"nothing here is called {name!r}; there are: {known}")

    @cached_property
    def _authority(self) -> Authority:
        certificate = self.ledger.identities[AUTHORITY].parsed_certificate()
        return Authority.read(self.folder_of(AUTHORITY) / "ca.key", certificate)

    def _set_authority(self, authority: Authority) -> None:
        self._authority = authority
        self.ledger.identities[AUTHORITY] = Identity(certificate=_text(authority.certificate))

    def _signing_key(self, name: str) -> str:
        return self.ledger.identities[name].signing_key or ""

    def _enrol(self, name: str, days: int) -> None:
        self.ledger.identities[name] = identity = Identity()
        if self._setup.existing_broker:
            self._issue_password(name)
        else:
            self._issue_certificate(name, days)
        self._write_ca_certificate(name)
        if name != BROKER:
            private, public = new_key_pair()
            self._write(name, "signing.key", private, SECRET)
            identity.signing_key = public.decode()

    def _write_ca_certificate(self, name: str) -> None:
        own = self.ledger.identities.get(AUTHORITY)
        if trusted := own.certificate if own else self._setup.broker_ca:
            self._write(name, "ca.pem", trusted)

    def _issue_certificate(
        self, name: str, days: int, public_key: CertificatePublicKeyTypes | None = None
    ) -> None:
        authority, identity = self._authority, self.ledger.identities[name]
        renewing = identity.certificate is not None
        if authority.certificate.not_valid_after_utc <= datetime.now(UTC):
            raise FederationError(f"the authority has expired; renew {AUTHORITY} first")
        if public_key is None and renewing:
            public_key = identity.parsed_certificate().public_key()
        elif public_key is None:
            key = new_key()
            self._write(name, "tls.key", key_bytes(key), SECRET)
            public_key = key.public_key()
        hosts = self._setup.hosts if name == BROKER else ()
        certificate = authority.issue(name, public_key, days, hosts)
        identity.certificate = _text(certificate)
        identity.serials += (f"{certificate.serial_number:x}",)
        if renewing:
            # Record the serial before writing the certificate, so that no revocation misses it.
            self._save_ledger()
        self._write(name, "tls.pem", identity.certificate)

    def _issue_password(self, name: str) -> None:
        password = secrets.token_urlsafe(32)
        self._write(name, "password", password + "\n", SECRET)
        self.ledger.identities[name].password_hash = mosquitto.password_hash(password)

    def _write_access_files(self) -> None:
        """Save the ledger, then bring the broker's and the aggregator's lists into line with it."""
        ledger, roster = self.ledger, self.folder_of(AGGREGATOR) / "sites"
        if self._setup.existing_broker:
            entry = "passwords", mosquitto.password_file(ledger).encode()
        else:
            serials = [(int(s, 16), item.time) for item in ledger.revocations for s in item.serials]
            entry = "revoked.pem", self._authority.revocation_list(serials)
        self._save_ledger()
        self._write(BROKER, *entry, SECRET)
        self._write(BROKER, "acl", mosquitto.access_list(ledger), SECRET)
        self._make_folder(AGGREGATOR)
        roster.mkdir(exist_ok=True)
        for name in ledger.revoked:
            (roster / f"{name}.pub").unlink(missing_ok=True)
        for name in ledger.sites:
            self._write(AGGREGATOR, f"sites/{name}.pub", self._signing_key(name))
        sync(roster)

    def _save_ledger(self) -> None:
        self._write(AUTHORITY, LEDGER.name, self.ledger.model_dump_json(indent=1), SECRET)

    def _make_folder(self, owner: str) -> Path:
        self.folder_of(owner).mkdir(0o700, parents=True, exist_ok=True)
        return self.folder_of(owner)

    def _write(self, owner: str, file: str, content: str | bytes, mode: int = PUBLIC) -> None:
        path = self._make_folder(owner) / file
        data = content.encode() if isinstance(content, str) else content
        if not (path.exists() and path.read_bytes() == data):
            write_atomically(path, data, mode)


def check_new_name(name: str, given: Sequence[str] = ()) -> None:
    """Raise unless a site may take this name.

    `given` are the names that are being added together.
    """
    check_site_name(name)
    if name in NOT_SITES or given.count(name) > 1:
        raise FederationError(f"the name {name} is reserved, or is given twice")


def create(folder: Path, setup: FederationSetup, sites: Sequence[str], days: int) -> None:
    """Make a new provisioning folder. It appears whole or not at all."""
    folder = folder.resolve()
    if (folder / LEDGER).exists():
        raise FederationError(f"{folder} holds a federation already; use add, renew or revoke")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FederationError(f"{folder} exists and is not an empty folder")
    if setup.local and re.search(r"[\x00-\x1f]", str(folder)):
        raise FederationError("Mosquitto cannot read a path that has a control character in it")
    if folder == Path.cwd():
        raise FederationError("name a new folder to make, as in `fedaoi provision init fleet`")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".provision-") as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir(0o700)
        (draft / ".gitignore").write_text("# Private keys do not belong in a repository.\n*\n")
        Provisioning(draft, Ledger(setup=setup)).initialise(sites, days, folder)
        commit_file(draft, folder)


@contextmanager
def opened(folder: Path) -> Iterator[Provisioning]:
    """Open a folder under a lock, so that no change overwrites another's entry in the ledger."""
    if not (folder / LEDGER).is_file():
        raise FederationError(f"{folder} has no {LEDGER}; `fedaoi provision init` makes one")
    handle = os.open(folder / AUTHORITY, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield Provisioning(folder, Ledger.read(folder / LEDGER))
    finally:
        os.close(handle)


def read_trusted(path: Path) -> str:
    """A file's certificates as PEM, without any private key, which must not reach the sites."""
    data = path.read_bytes()
    try:
        if b"-----BEGIN" in data:
            return "".join(map(_text, x509.load_pem_x509_certificates(data)))
        return _text(x509.load_der_x509_certificate(data))
    except ValueError:
        raise FederationError(f"{path}: not a certificate in PEM or DER") from None


def _text(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(PEM).decode()
