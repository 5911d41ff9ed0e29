"""What was issued to whom. With the authority's key, it is all that later changes need."""

import ipaddress
import re
from datetime import datetime
from pathlib import Path
from typing import Literal

from cryptography import x509
from pydantic import BaseModel, ValidationError

from federation.errors import FederationError
from federation.wire.topics import AGGREGATOR

AUTHORITY, BROKER = "authority", "broker"
NOT_SITES = (AUTHORITY, BROKER, AGGREGATOR)

_LABEL = r"[a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9])?"


class FederationSetup(BaseModel):
    """The choices made at `fedaoi provision init`."""

    hosts: tuple[str, ...]
    """The broker's names and addresses. Configs use the first."""
    port: int
    prefix: str = "fedaoi"
    existing_broker: bool = False
    """Someone else runs it, and machines sign in with passwords."""
    broker_ca: str | None = None
    local: bool = False
    """Everything runs on this machine, from where it was made."""
    secure: bool = False
    """New configs use, and at a site require, secure aggregation."""


class Identity(BaseModel):
    """What the ledger keeps of a site or of the aggregator.

    Public parts only, so that a site's folder can be deleted once it has been handed over.
    """

    signing_key: str | None = None
    certificate: str | None = None
    serials: tuple[str, ...] = ()
    """Of every certificate issued to it, since renewing leaves the earlier ones valid."""
    password_hash: str | None = None
    own_keys: bool = False
    """The site made its keys itself, so no secret of it may be made here."""

    def parsed_certificate(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate((self.certificate or "").encode())


class Revocation(BaseModel):
    """A revoked site, with the serial numbers of all its certificates."""

    name: str
    time: datetime
    serials: tuple[str, ...]
    signing_key: str | None = None


class Ledger(BaseModel):
    """The contents of `authority/ledger.json`."""

    format_version: Literal[1] = 1
    setup: FederationSetup
    identities: dict[str, Identity] = {}
    revocations: list[Revocation] = []

    @property
    def sites(self) -> list[str]:
        return sorted(self.identities.keys() - NOT_SITES)

    @property
    def revoked(self) -> list[str]:
        """Names that have not been added again since."""
        return sorted({entry.name for entry in self.revocations} - self.identities.keys())

    @classmethod
    def read(cls, path: Path) -> "Ledger":
        try:
            ledger = cls.model_validate_json(path.read_bytes())
            for identity in ledger.identities.values():
                if identity.certificate:
                    identity.parsed_certificate()
        except ValueError as error:
            if isinstance(error, ValidationError) and "format_version" in error.errors()[0]["loc"]:
                raise FederationError(f"{path}: a newer fedaoi wrote this. Upgrade") from None
            raise FederationError(f"{path} is damaged; restore it from a backup") from None
        return ledger


def tidy_hosts(texts: list[str]) -> tuple[str, ...]:
    """Host names and addresses as a certificate spells them, each once."""
    return tuple(dict.fromkeys(map(_tidy_host, texts)))


def _tidy_host(text: str) -> str:
    host = text.strip().lower()
    try:
        address = ipaddress.ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        host = host.removesuffix(".")
        is_name = re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", host) and not re.fullmatch(
            r"[\d.]+", host
        )
        if is_name and len(host) <= 253:
            return host
    else:
        if not (address.is_unspecified or "%" in host):
            return str(address)
    raise FederationError(
        f"{text!r} is not a host name or address by which sites can reach the broker; "
        "give it without a scheme or port, as in --broker mqtt.example.com --port 8883"
    )
