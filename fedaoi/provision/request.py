"""A site's signing request: its public keys, signed to show that it holds the private ones."""

import json
from pathlib import Path
from typing import Literal

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.x509.oid import NameOID
from pydantic import BaseModel, Field

from fedaoi.provision.authority import PEM, Key
from federation.errors import FederationError
from federation.wire.keys import parse_public_key, public_pem
from fileio.text import decode


class SigningRequest(BaseModel):
    """The contents of `<site>.request`. Nothing in it is secret."""

    format_version: Literal[1] = 1
    name: str
    signing_key: str
    certificate_request: str
    """PKCS #10, for the TLS key."""
    password_hash: str | None = Field(default=None, pattern=r"^\$7\$[\w$+/=]+$")
    """For a broker that takes passwords."""
    signature: str = ""

    @classmethod
    def make(
        cls, name: str, signing_key: Ed25519PrivateKey, tls_key: Key, password_hash: str | None
    ) -> "SigningRequest":
        subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        asked = x509.CertificateSigningRequestBuilder(subject).sign(tls_key, hashes.SHA256())
        request = cls(
            name=name,
            signing_key=public_pem(signing_key.public_key()).decode(),
            certificate_request=asked.public_bytes(PEM).decode(),
            password_hash=password_hash,
        )
        return request.model_copy(update={"signature": signing_key.sign(request._signed).hex()})

    @classmethod
    def read(cls, path: Path) -> "SigningRequest":
        """Read a request. Raises `FederationError` unless both keys have signed it."""
        try:
            fields = json.loads(decode(path.read_bytes()).text)
            if fields["format_version"] > 1:
                raise FederationError(f"{path}: a newer fedaoi wrote this. Upgrade")
            request = cls.model_validate(fields)
            key = parse_public_key(request.signing_key.encode(), str(path))
            key.verify(bytes.fromhex(request.signature), request._signed)
            if not (request._parsed().is_signature_valid and request.tls_key.curve.key_size >= 256):
                raise InvalidSignature
        except InvalidSignature:
            raise FederationError(f"{path}: was changed after the site had signed it") from None
        except (ValueError, KeyError, TypeError):
            raise FederationError(f"{path}: not a file from `fedaoi provision request`") from None
        return request

    @property
    def _signed(self) -> bytes:
        return b"fedaoi signing request\0" + self.model_dump_json(exclude={"signature"}).encode()

    def _parsed(self) -> x509.CertificateSigningRequest:
        return x509.load_pem_x509_csr(self.certificate_request.encode())

    @property
    def tls_key(self) -> ec.EllipticCurvePublicKey:
        key = self._parsed().public_key()
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise ValueError("not an elliptic curve key")
        return key
