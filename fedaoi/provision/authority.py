"""The federation's certificate authority."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID

from federation.errors import FederationError
from service.certificates import (
    BACKDATE,
    alternative_name,
    certificate_builder,
    common_name,
    key_usage,
)

PEM = serialization.Encoding.PEM
AUTHORITY_DAYS = 20 * 365

Key = ec.EllipticCurvePrivateKey


def new_key() -> Key:
    """A P-256 key for a TLS certificate."""
    return ec.generate_private_key(ec.SECP256R1())


def key_bytes(key: Key) -> bytes:
    """A private key as unencrypted PKCS #8 in PEM."""
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


@dataclass(frozen=True)
class Authority:
    """Signs the TLS certificates of the broker and its clients, and the revocation list."""

    key: Key
    certificate: x509.Certificate

    @classmethod
    def self_signed(cls, key: Key) -> "Authority":
        """Make the authority's own certificate.

        Its name is derived from the key, so earlier certificates stay valid after a renewal.
        """
        identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        name = common_name(f"fedaoi authority {identifier.digest.hex()[:12]}")
        builder = (
            certificate_builder(name, name, key.public_key(), _in_days(AUTHORITY_DAYS))
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(key_usage("key_cert_sign", "crl_sign"), critical=True)
        )
        return cls(key, builder.sign(key, hashes.SHA256()))

    @classmethod
    def read(cls, key_file: Path, certificate: x509.Certificate) -> "Authority":
        """Load the private key that belongs to `certificate`."""
        try:
            key = serialization.load_pem_private_key(key_file.read_bytes(), password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Key) or key.public_key() != certificate.public_key():
            raise FederationError(f"{key_file}: not the private key of this federation's authority")
        return cls(key, certificate)

    def issue(
        self, name: str, key: CertificatePublicKeyTypes, days: int, hosts: Sequence[str] = ()
    ) -> x509.Certificate:
        """Sign a server's certificate if `hosts` are given, else a client's, which cannot serve."""
        end = min(_in_days(days), self.certificate.not_valid_after_utc)
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = (
            certificate_builder(common_name(name), self.certificate.subject, key, end)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(key_usage("digital_signature"), critical=True)
            .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
            .add_extension(self._identifier, critical=False)
        )
        if hosts:
            names = x509.SubjectAlternativeName(map(alternative_name, hosts))
            builder = builder.add_extension(names, critical=False)
        return builder.sign(self.key, hashes.SHA256())

    def revocation_list(self, revoked: Sequence[tuple[int, datetime]]) -> bytes:
        """The CRL. The same entries give the same bytes, so the broker reloads only on a change."""
        times = [time - BACKDATE for _, time in revoked]
        builder = (
            x509.CertificateRevocationListBuilder()
            .issuer_name(self.certificate.subject)
            .last_update(max([self.certificate.not_valid_before_utc, *times]))
            .next_update(self.certificate.not_valid_after_utc)
            .add_extension(self._identifier, critical=False)
        )
        for serial, time in revoked:
            entry = x509.RevokedCertificateBuilder().serial_number(serial).revocation_date(time)
            builder = builder.add_revoked_certificate(entry.build())
        return builder.sign(self.key, hashes.SHA256(), ecdsa_deterministic=True).public_bytes(PEM)

    @property
    def _identifier(self) -> x509.AuthorityKeyIdentifier:
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())


def _in_days(days: int) -> datetime:
    return datetime.now(UTC) + timedelta(days=days)
