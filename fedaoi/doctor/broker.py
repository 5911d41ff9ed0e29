"""Whether a broker can be reached, can be trusted, and lets this machine in."""

import socket
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from fedaoi.doctor.keys import COPY_AGAIN, RENEW
from fedaoi.doctor.result import CheckResult
from service.broker import BrokerConfig, broker_client, certificate_warning, tls_context
from service.errors import ServiceError

PATIENCE_SECONDS = 10.0
_REFUSAL_SECONDS = 1.0
_REFUSED_REMEDY = (
    "This machine's certificate may have ended or been revoked: see `fedaoi provision list`. "
    "Or that port is not the one for this kind of connection, with TLS or without."
)


def check_broker(
    check: str, broker: BrokerConfig, sign_in: Callable[[], CheckResult] | None
) -> Iterator[CheckResult]:
    """Check that a broker can be reached, over TLS if it is set, and takes our sign-in.

    Leave out `sign_in` where it would disconnect a running service. It may raise `OSError`.
    """
    place = "{}:{}".format(*broker.address)
    untried = CheckResult(
        check, "ok", f"{place} answers. Sign-in is not tried while the service runs"
    )
    try:
        ends = _tls_handshake(broker)
        finding = sign_in() if sign_in else untried
    except ServiceError as error:
        yield CheckResult(check, "failed", f"{place} was not tried: {error}", COPY_AGAIN)
        return
    except (OSError, UnicodeError) as error:
        cause, remedy = _explain(error)
        yield CheckResult(check, "failed", f"{place} {cause}", remedy)
        return
    yield finding
    if warning := certificate_warning(BrokerConfig(), broker_ends=ends):
        yield CheckResult(check, "warning", warning, RENEW)


def _tls_handshake(broker: BrokerConfig) -> int | None:
    """The Unix time at which the broker's certificate ends, if it has one."""
    context = tls_context(broker) if broker.encrypted else None
    with socket.create_connection(broker.address, PATIENCE_SECONDS) as connection:
        if context is None:
            return None
        with context.wrap_socket(connection, server_hostname=broker.host) as secured:
            certificate = secured.getpeercert() or {}
            # Under TLS 1.3 a certificate is turned down only after the handshake seems complete.
            secured.settimeout(_REFUSAL_SECONDS)
            with suppress(TimeoutError):
                if not secured.recv(1):
                    raise ConnectionResetError
            return ssl.cert_time_to_seconds(str(certificate["notAfter"]))


def sign_in_to_fleet(broker: BrokerConfig, client_id: str) -> CheckResult:
    """Connect to the federation's broker as the service does."""
    place = "{}:{}".format(*broker.address)
    answers: list[ReasonCode] = []
    client = broker_client(broker, client_id)
    client.on_connect = lambda _client, _data, _flags, code, _: answers.append(code)
    client.reconnect()
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        while not answers:
            if client.loop(0.1) != MQTTErrorCode.MQTT_ERR_SUCCESS and not answers:
                raise ConnectionResetError
            if time.monotonic() > deadline:
                raise TimeoutError
    finally:
        client.disconnect()
    if answers[0].is_failure:
        remedy = "Check username and password_file against the broker's list of users."
        return CheckResult(
            "broker", "failed", f"{place} refused the connection: {answers[0]}", remedy
        )
    return CheckResult("broker", "ok", f"{place} lets this machine in")


def _explain(error: Exception) -> tuple[str, str]:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"is not trusted: {error.verify_message}", (
            "Check that host is a name in the broker's certificate, that ca is this "
            "federation's, and this machine's clock."
        )
    if isinstance(error, ssl.SSLError):
        cause = (error.reason or "TLS failed").lower().replace("_", " ")
        return f"closed the connection: {cause}", _REFUSED_REMEDY
    if isinstance(error, ConnectionResetError | BrokenPipeError):
        return "closed the connection", _REFUSED_REMEDY
    if isinstance(error, socket.gaierror | UnicodeError):
        return "cannot be looked up", "Check the spelling of host, and this machine's DNS."
    cause = getattr(error, "strerror", None) or "no answer"
    return f"cannot be reached: {cause}", "Start the broker, or check host, port and the firewall."
