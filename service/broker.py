"""How a service reaches an MQTT broker: address, TLS and password."""

import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from pydantic import Field, model_validator

from fileio.text import decode
from service.addresses import is_loopback
from service.config import ConfigPath, SecretPath, Section
from service.errors import ServiceError

EXPIRY_NOTICE = timedelta(days=30)


class BrokerConfig(Section):
    """A broker's table in a config file."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int | None = Field(default=None, ge=1, le=65535)
    """8883 with TLS and 1883 without, unless given."""
    prefix: str = Field(default="fedaoi", pattern=r"^[\w.-]+(/[\w.-]+)*$", max_length=100)
    """The start of every topic, so that federations can share a broker."""
    tls: bool = False
    """TLS that trusts the system's authorities. Implied by `ca` and by `certificate`."""
    ca: ConfigPath | None = None
    certificate: ConfigPath | None = None
    key: SecretPath | None = None
    username: str | None = None
    password_file: SecretPath | None = None
    allow_plaintext: bool = False

    @property
    def encrypted(self) -> bool:
        """Whether the link uses TLS."""
        return self.tls or self.ca is not None or self.certificate is not None

    @property
    def address(self) -> tuple[str, int]:
        """Host and port."""
        return self.host, self.port or (8883 if self.encrypted else 1883)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if not (self.encrypted or self.allow_plaintext or is_loopback(self.host)):
            raise ValueError(
                f"{self.host} would be reached in plain text; "
                "set ca or tls = true, or accept that with allow_plaintext = true"
            )
        return self


def tls_context(config: BrokerConfig) -> ssl.SSLContext:
    """TLS 1.2 or later, with the configured certificates. Raises `ServiceError` for bad ones."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    _load_certificates(context, config)
    return context


def broker_client(
    config: BrokerConfig, client_id: str, protocol: MQTTProtocolVersion = mqtt.MQTTv311
) -> mqtt.Client:
    """A client that connects, and keeps reconnecting, once its loop is started."""
    client = mqtt.Client(CallbackAPIVersion.VERSION2, client_id, protocol=protocol)
    if config.encrypted:
        context = tls_context(config)
        client.tls_set_context(context)

        def take_up_renewals(*_: object) -> None:
            # A renewal caught half written leaves the earlier certificate in use.
            with suppress(ServiceError):
                tls_context(config)
                _load_certificates(context, config)

        client.on_pre_connect = take_up_renewals
    if config.username:
        client.username_pw_set(config.username, _read_password(config.password_file))
    client.max_inflight_messages_set(10)
    client.reconnect_delay_set(1, 8)
    client.connect_async(*config.address, keepalive=30)
    return client


def _load_certificates(context: ssl.SSLContext, config: BrokerConfig) -> None:
    try:
        if config.ca:
            context.load_verify_locations(config.ca)
        else:
            context.load_default_certs()
    except OSError as error:
        raise ServiceError(f"{config.ca}: not a usable CA certificate: {error.strerror}") from None
    if config.certificate:
        try:
            # With no password given, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(config.certificate, config.key, password="")
        except OSError as error:
            raise ServiceError(
                f"{config.certificate} and {config.key}: "
                f"not a usable certificate and key: {error.strerror}"
            ) from None


def _read_password(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        return decode(path.read_bytes()).text.rstrip("\n")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ServiceError(f"{path}: cannot read the broker password: {cause}") from None


def _ends(path: Path) -> list[datetime]:
    try:
        return [c.not_valid_after_utc for c in x509.load_pem_x509_certificates(path.read_bytes())]
    except (OSError, ValueError):
        return []


def certificate_ends(config: BrokerConfig) -> int:
    """The Unix time at which this machine's certificate ends, or 0 if that is not known."""
    ends = _ends(config.certificate) if config.certificate else []
    return int(min(ends).timestamp()) if ends else 0


def certificate_warning(
    config: BrokerConfig, now: datetime | None = None, broker_ends: int | None = None
) -> str | None:
    """An alarm's text, if this machine's certificate, its CA's or the broker's ends in 30 days."""
    now = now or datetime.now(UTC)
    ends: dict[str, datetime | None] = {}
    # A chain lasts as long as its shortest link, and a bundle of authorities as its longest.
    if config.certificate:
        ends[f"The certificate {config.certificate}"] = min(_ends(config.certificate), default=None)
    if config.ca:
        ends[f"The certificate {config.ca}"] = max(_ends(config.ca), default=None)
    if broker_ends:
        ends["The broker's certificate"] = datetime.fromtimestamp(broker_ends, UTC)
    for subject, end in ends.items():
        if end is None:
            return f"{subject} cannot be read."
        if end - now <= EXPIRY_NOTICE:
            tense = "expired" if end <= now else "expires"
            return f"{subject} {tense} on {end:%Y-%m-%d}. Renew it."
    return None
