"""Serves a web application from a thread of its own."""

import errno
import logging
import os
import socket
import ssl
import threading
import time
from typing import Any

import uvicorn
from fastapi import FastAPI

from service.certificates import ensure_self_signed, fingerprint
from service.errors import ServiceError
from service.web import WebConfig

log = logging.getLogger(__name__)

_BOOT_SECONDS = 60


def listen(host: str, port: int, section: str) -> socket.socket:
    """A listening socket, or a ServiceError that names the setting to change."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = _bind(address, family)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        if number == errno.EADDRINUSE:
            cause = f"the port is in use; stop the other program or change {section}.port"
        elif number == errno.EACCES:
            cause = f"ports below 1024 need CAP_NET_BIND_SERVICE; change {section}.port"
        elif number <= 0 or number == errno.EADDRNOTAVAIL:
            cause = f"{section}.host is not an address of this machine"
        else:
            cause = os.strerror(number)
        raise ServiceError(f"cannot listen on {host}:{port}: {cause}") from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _bind(address: Any, family: int) -> socket.socket:
    """At boot, systemd may start a service before the network has given it its address."""
    by_systemd = os.environ.get("SYSTEMD_EXEC_PID") == str(os.getpid())
    deadline = time.monotonic() + _BOOT_SECONDS * by_systemd
    while True:
        try:
            return socket.create_server(address, family=family)
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL or time.monotonic() >= deadline:
                raise
        time.sleep(0.5)


def _settings(app: FastAPI, config: WebConfig) -> uvicorn.Config:
    certificate, key = config.tls_certificate, config.tls_key
    self_signed = config.encrypted and certificate is None
    if self_signed:
        folder = app.state.state_dir / "web"
        certificate, key = folder / "certificate.pem", folder / "key.pem"
        ensure_self_signed(certificate, key, app.title, config.host)
    settings = uvicorn.Config(
        app,
        log_config=None,
        log_level="warning",
        access_log=False,
        ws="none",
        lifespan="off",
        server_header=False,
        timeout_graceful_shutdown=2,
        ssl_certfile=certificate,
        ssl_keyfile=key,
    )
    try:
        settings.load()
    except OSError as error:
        cause = "not a matching PEM pair" if isinstance(error, ssl.SSLError) else error.strerror
        raise ServiceError(f"{certificate} and {key}: {cause}") from None
    if certificate and self_signed:
        log.info("The pages' self-signed certificate has SHA-256 %s", fingerprint(certificate))
    return settings


class WebServer:
    """Serves a web app on a thread of its own.

    Takes the port at once, so that a busy one is reported before any work starts.
    """

    def __init__(self, app: FastAPI, config: WebConfig) -> None:
        self._socket = listen(config.host, config.port, "web")
        try:
            self._server = uvicorn.Server(_settings(app, config))
        except BaseException:
            self._socket.close()
            raise
        self._thread = threading.Thread(
            target=self._server.run, args=([self._socket],), name="web", daemon=True
        )
        host = f"[{config.host}]" if ":" in config.host else config.host
        scheme = "https" if config.encrypted else "http"
        self.url = f"{scheme}://{host}:{self._socket.getsockname()[1]}"

    def start(self) -> None:
        """Start serving, and return once requests are answered."""
        self._thread.start()
        while not self._server.started:
            if not self._thread.is_alive():
                raise ServiceError(f"the web server at {self.url} did not start")
            time.sleep(0.01)

    def stop(self) -> None:
        """Stop serving. Requests in progress get two seconds to finish."""
        self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join(4)
        self._socket.close()
