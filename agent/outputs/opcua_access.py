"""Who may connect to the OPC UA server, and the certificate that it shows them."""

import hmac
import socket
from pathlib import Path
from typing import Any

from asyncua import Server, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.permission_rules import User, UserRole
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from agent.outputs.opcua_config import OpcUaConfig
from service.errors import ServiceError

_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]


class Gatekeeper:
    """asyncua's user manager. Where both a password and certificates are set up, both count."""

    def __init__(self, config: OpcUaConfig) -> None:
        self._config = config
        try:
            path = config.password_file
            self._password = path.read_text("utf-8").rstrip("\r\n") if path else None
            paths = sorted(config.clients_dir.iterdir()) if config.clients_dir else []
            self._clients = {_der(path) for path in paths}
        except (OSError, UnicodeError) as error:
            raise ServiceError(f"[opcua]: {error}") from None
        if self._password == "":
            raise ServiceError(f"{config.password_file}: holds no password")
        if config.clients_dir and not self._clients:
            raise ServiceError(f"{config.clients_dir}: holds no client's certificate")

    def get_user(
        self,
        _server: object,
        username: str | None = None,
        password: str | None = None,
        certificate: bytes | None = None,
    ) -> Any:
        """None refuses the session. Only an encrypted channel comes with a `certificate`."""
        config = self._config
        if config.is_secured and not certificate:
            return None
        if config.clients_dir and certificate not in self._clients:
            return None
        if self._password is not None:
            is_right = hmac.compare_digest((password or "").encode(), self._password.encode())
            if not (is_right and username == config.username):
                return None
        return User(role=UserRole.User)


def _der(path: Path) -> bytes:
    data = path.read_bytes()
    load = (
        x509.load_pem_x509_certificate if b"-----" in data[:100] else x509.load_der_x509_certificate
    )
    try:
        return load(data).public_bytes(Encoding.DER)
    except ValueError:
        raise ServiceError(f"{path}: is not a certificate in PEM or DER") from None


async def secure(server: Server, config: OpcUaConfig, folder: Path, uri: str) -> None:
    """Offer only what the config allows. A certificate of the server's own is kept in `folder`."""
    server.set_identity_tokens(
        [ua.UserNameIdentityToken if config.password_file else ua.AnonymousIdentityToken]
    )
    server.set_security_policy(
        _ENCRYPTED if config.is_secured else [ua.SecurityPolicyType.NoSecurity]
    )
    if not config.is_secured:
        return
    certificate, key = config.certificate or folder / "server.der", config.key or folder / "key.pem"
    if config.certificate is None:
        folder.mkdir(mode=0o700, exist_ok=True)
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        await setup_self_signed_certificate(key, certificate, uri, socket.gethostname(), uses, {})
    try:
        await server.load_certificate(_der(certificate), "der")
        await server.load_private_key(key.read_bytes(), format="pem")
    except (OSError, ValueError, TypeError) as error:
        raise ServiceError(f"[opcua]: the certificate or its key cannot be used: {error}") from None
