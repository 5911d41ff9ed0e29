"""Who may connect to the OPC UA server."""

import hmac
from datetime import UTC, datetime
from typing import Any

from asyncua import Server, ua
from asyncua.common.utils import ServiceError as RefusedRequest
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from cryptography.hazmat.primitives.serialization import Encoding

from agent.outputs.opcua.certificate import ServerCertificate, expiry_notice, read_certificate
from agent.outputs.opcua.settings import OpcUaSettings
from fileio.text import decode
from service.errors import ServiceError
from service.sign_in_limit import SignInLimit

_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]


class Gatekeeper:
    """asyncua's user manager. Where both a password and certificates are set up, both count."""

    def __init__(self, config: OpcUaSettings) -> None:
        self._config = config
        try:
            path = config.password_file
            self._password = decode(path.read_bytes()).text.rstrip("\n") if path else None
            paths = sorted(config.clients_dir.iterdir()) if config.clients_dir else []
            self._clients = {path: read_certificate(path) for path in paths}
        except (OSError, UnicodeError) as error:
            raise ServiceError(f"[opcua]: {error}") from None
        if self._password == "":
            raise ServiceError(f"{config.password_file}: holds no password")
        if config.clients_dir and not self._clients:
            raise ServiceError(f"{config.clients_dir}: holds no client's certificate")

    def warning(self) -> str | None:
        """An alarm's text, from 30 days before a client's certificate ends."""
        for path, certificate in self._clients.items():
            if notice := expiry_notice(path, certificate):
                return f"{notice} Put that client's new one in its place, and restart the station."
        return None

    def _is_listed(self, certificate: bytes | None) -> bool:
        now = datetime.now(UTC)
        return any(
            one.public_bytes(Encoding.DER) == certificate and now < one.not_valid_after_utc
            for one in self._clients.values()
        )

    def get_user(
        self,
        _server: object,
        username: str | None = None,
        password: str | None = None,
        certificate: bytes | None = None,
    ) -> Any:
        """The session's user, or None to refuse it. Only encrypted channels give a certificate."""
        config = self._config
        if config.is_secured and not certificate:
            return None
        if config.clients_dir and not self._is_listed(certificate):
            return None
        if self._password is not None:
            is_right = hmac.compare_digest((password or "").encode(), self._password.encode())
            if not (is_right and username == config.username):
                return None
        return User(role=UserRole.User)


class _LimitedSession(InternalSession):
    """A session that refuses an address with too many failed sign-ins. Its name is its peer."""

    async def activate_session(
        self, params: ua.ActivateSessionParameters, peer_certificate: bytes | None
    ) -> Any:
        limit, address = self.iserver.sign_in_limit, self.name[0]
        if limit.is_reached(address):
            raise RefusedRequest(ua.StatusCodes.BadUserAccessDenied)
        try:
            return await super().activate_session(params, peer_certificate)
        except RefusedRequest:
            limit.note_failure(address)
            raise


class GuardedServer(InternalServer):
    """asyncua's server core, without the services that it gives before checking credentials."""

    def __init__(self, gatekeeper: Gatekeeper) -> None:
        super().__init__(gatekeeper)
        self.sign_in_limit = SignInLimit()

    def create_session(self, name: str, *user: User, **options: Any) -> InternalSession:
        """A session with a limit on wrong passwords, which asyncua lacks."""
        return _LimitedSession(self, self.aspace, self.subscription_service, name, *user, **options)

    def lookup_external_session(self, _token: ua.NodeId) -> None:
        """Find no session to resume, so that a client that reconnects signs in to a new one.

        asyncua attaches the connection to the session first, and leaves it attached when the
        credentials are then refused.
        """

    def register_server(self, *_: object) -> None:
        """Refuse to act as a discovery server, whose list any client could change."""
        raise ua.UaStatusCodeError(ua.StatusCodes.BadServiceUnsupported)


async def secure(server: Server, config: OpcUaSettings, own: ServerCertificate | None) -> None:
    """Offer only the sign-in and the channels that the config allows."""
    server.set_identity_tokens(
        [ua.UserNameIdentityToken if config.password_file else ua.AnonymousIdentityToken]
    )
    server.set_security_policy(
        _ENCRYPTED if config.is_secured else [ua.SecurityPolicyType.NoSecurity]
    )
    if own:
        await server.load_certificate(own.certificate.public_bytes(Encoding.DER), "der")
        await server.load_private_key(own.key, format="pem")
