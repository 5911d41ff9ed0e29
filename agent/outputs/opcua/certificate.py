"""The certificate that the OPC UA server shows its clients."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from agent.outputs.opcua.settings import OpcUaSettings
from service.broker import EXPIRY_NOTICE
from service.certificates import ensure_self_signed
from service.errors import ServiceError


def read_certificate(path: Path) -> x509.Certificate:
    """Load a certificate in PEM or DER."""
    data = path.read_bytes()
    is_pem = b"-----" in data[:100]
    load = x509.load_pem_x509_certificate if is_pem else x509.load_der_x509_certificate
    try:
        return load(data)
    except ValueError:
        raise ServiceError(f"{path}: is not a certificate in PEM or DER") from None


def expiry_notice(path: Path, certificate: x509.Certificate) -> str | None:
    """A sentence that says when the certificate ends, from 30 days before that."""
    end, now = certificate.not_valid_after_utc, datetime.now(UTC)
    if end - now > EXPIRY_NOTICE:
        return None
    tense = "expired" if end <= now else "expires"
    return f"The OPC UA certificate {path} {tense} on {end:%Y-%m-%d}."


@dataclass(frozen=True)
class ServerCertificate:
    """The server's certificate, with its private key in PEM."""

    path: Path
    certificate: x509.Certificate
    key: bytes
    is_self_made: bool

    @classmethod
    def load(cls, config: OpcUaSettings, folder: Path, name: str, uri: str) -> "ServerCertificate":
        """Load the configured certificate, or else the station's own, which is made once."""
        path, key_path = (
            config.certificate or folder / "server.der",
            config.key or folder / "key.pem",
        )
        try:
            if config.certificate is None:
                folder.mkdir(mode=0o700, exist_ok=True)
                ensure_self_signed(path, key_path, name, config.host, uri)
            certificate, key = read_certificate(path), key_path.read_bytes()
            if load_pem_private_key(key, None).public_key() != certificate.public_key():
                raise ValueError(f"{key_path} is not the key of {path}")
        except (OSError, ValueError, TypeError) as error:
            message = f"[opcua]: the certificate or its key cannot be used: {error}"
            raise ServiceError(message) from None
        return cls(path, certificate, key, config.certificate is None)

    @property
    def application_uri(self) -> str | None:
        """The URI that the certificate names. Clients refuse a server that gives another."""
        try:
            names = self.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        except x509.ExtensionNotFound:
            return None
        return next(iter(names.value.get_values_for_type(x509.UniformResourceIdentifier)), None)

    def warning(self) -> str | None:
        """An alarm's text, from 30 days before the certificate ends."""
        if not (notice := expiry_notice(self.path, self.certificate)):
            return None
        remedy = "Delete" if self.is_self_made else "Renew"
        return f"{notice} {remedy} it, restart the station, and have each client trust the new one."
