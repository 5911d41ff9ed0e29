import asyncio
import ipaddress
import socket
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock

import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from fastapi.responses import StreamingResponse
from playwright.sync_api import expect
from prometheus_client import CollectorRegistry

from service.access import Admin, Technician
from service.accounts import Accounts, Role
from service.errors import ServiceError
from service.server import WebServer
from service.web import WebConfig, add_page, create_app
from tests.support.browser import chromium, new_page

PASSWORD = "solder mask green"
TICKS = 500


def small_app(folder, config):
    app = create_app(
        "test", config, folder, pages=[], registry=CollectorRegistry(), healthy=lambda: None
    )

    @app.post("/label")
    def label(person: Technician):
        return person.name

    @app.post("/remove")
    def remove(person: Admin):
        return person.name

    @app.get("/events")
    def events():
        async def ticks():
            for _ in range(TICKS):
                yield "data: tick\n\n"
                await asyncio.sleep(0.02)

        return StreamingResponse(ticks(), media_type="text/event-stream")

    (page := folder / "page.html").write_text(
        '{% extends "layout.html" %}{% block body %}<main>Verdicts</main>{% endblock %}'
    )
    add_page(app.router, "/", page)
    return app


@contextmanager
def serving(folder, verify=False, **settings):
    config = WebConfig(port=0, **settings)
    # The configured host decides the rules, but tests listen on loopback alone.
    with mock.patch("service.server.listen", lambda *_: socket.create_server(("127.0.0.1", 0))):
        server = WebServer(small_app(folder, config), config)
    url = httpx.URL(server.url.replace("://:", "://any:")).copy_with(host="127.0.0.1")
    server.start()
    with httpx.Client(base_url=url, verify=verify, trust_env=False, timeout=30) as http:
        yield http
    server.stop()


@pytest.fixture
def accounts(tmp_path):
    accounts = Accounts(tmp_path)
    accounts.add_person("Tech", Role.TECHNICIAN, PASSWORD)
    return accounts


def signed_in(http, password=PASSWORD):
    return http.post("/api/session", json={"name": "tech", "password": password})


def test_only_loopback_goes_without_sign_in(tmp_path):
    assert not WebConfig().needs_sign_in
    assert WebConfig(host="0.0.0.0").needs_sign_in
    with pytest.raises(ValueError, match="only when host is a loopback"):
        WebConfig(host="0.0.0.0", sign_in=False)
    with pytest.raises(ServiceError, match="fedaoi users add"):
        small_app(tmp_path, WebConfig(host="0.0.0.0"))


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "localhost.example"])
def test_a_host_beyond_loopback_asks_everyone_to_sign_in(tmp_path, accounts, host):
    with serving(tmp_path, host=host) as http:
        http.headers["Host"] = "station.example"
        for headers in ({}, {"Host": "localhost"}, {"Authorization": "Bearer"}):
            assert http.post("/label", headers=headers).status_code == 401
        assert signed_in(http).status_code == 204
        assert http.post("/label", headers={"Origin": "http://station.example"}).json() == "Tech"
        assert http.post("/label", headers={"Origin": "http://other.example"}).status_code == 403


def test_beyond_loopback_passwords_go_over_tls_with_no_set_up(tmp_path, accounts):
    with serving(tmp_path, host="0.0.0.0") as http, pytest.raises(httpx.TransportError):
        http.get(http.base_url.copy_with(scheme="http", path="/healthz"))
    trust = ssl.create_default_context(cafile=tmp_path / "web/certificate.pem")
    with serving(tmp_path, trust, host="0.0.0.0") as http:  # after a restart, the same certificate
        assert "Secure" in signed_in(http).headers["set-cookie"]
    for settings in ({}, {"host": "0.0.0.0", "allow_plaintext": True}):
        with serving(tmp_path, **settings) as http:
            assert (http.base_url.scheme, http.get("/healthz").status_code) == ("http", 200)


@pytest.mark.parametrize("ending", ["removed", "new password", "signed out"])
def test_an_open_event_stream_ends_with_its_session(tmp_path, accounts, ending):
    with serving(tmp_path, sign_in=True) as http:
        signed_in(http)
        with http.stream("GET", "/events") as stream:
            lines = stream.iter_lines()
            assert next(lines) == "data: tick"
            {
                "removed": lambda: accounts.remove("Tech"),
                "new password": lambda: accounts.set_password("Tech", "another long one"),
                "signed out": lambda: http.delete("/api/session"),
            }[ending]()
            assert list(lines).count("data: tick") < TICKS - 1


def test_signing_out_needs_no_connection(tmp_path, accounts):
    with (
        serving(tmp_path, host="0.0.0.0") as http,
        chromium() as browser,
        new_page(browser, ignore_https_errors=True) as page,
    ):
        page.goto(str(http.base_url))
        page.get_by_label("Name").fill("Tech")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(str(http.base_url.join("/")))
        http.cookies.update({each["name"]: each["value"] for each in page.context.cookies()})

        page.context.set_offline(True)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_text("You are signed out.")).to_be_visible()
        expect(page.get_by_text("Verdicts")).to_be_hidden()
        expect(page.locator("#offline")).to_be_visible()
        left = {each["name"]: each["value"] for each in page.context.cookies()}
        cookie = "; ".join(f"{name}={value}" for name, value in left.items())
        assert http.post("/label", headers={"Cookie": cookie}).status_code == 401
        assert http.post("/label").status_code == 200  # the service has not heard of it yet

        page.context.set_offline(False)
        page.wait_for_url("**/sign-in")
        assert http.post("/label").status_code == 401


def test_requests_through_a_proxy_need_sign_in(tmp_path, accounts):
    proxied = {"X-Forwarded-For": "192.0.2.7"}
    with serving(tmp_path) as http:
        reply = http.post("/remove", headers=proxied)
        assert (reply.status_code, "set web.sign_in" in reply.text) == (403, True)
    with serving(tmp_path, sign_in=True) as http:
        signed_in(http)
        assert http.post("/label", headers=proxied).json() == "Tech"


def test_nginx_with_no_settings_is_known_for_a_proxy(tmp_path):
    """It adds no header and calls the service localhost, but speaks HTTP/1.0."""
    with (
        serving(tmp_path) as http,
        socket.create_connection(("127.0.0.1", http.base_url.port)) as link,
    ):
        link.sendall(b"POST /remove HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: 0\r\n\r\n")
        assert link.recv(12) == b"HTTP/1.1 403"


def test_other_origins_are_refused(tmp_path):
    with serving(tmp_path) as http:
        own = str(http.base_url)
        assert http.post("/label", headers={"Origin": own}).status_code == 200
        for headers in (
            {"Origin": "http://other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": "other.example", "Origin": "http://other.example"},
        ):
            assert http.post("/label", headers=headers).status_code == 403, headers
            assert http.get("/metrics", headers=headers).status_code == 403, headers
        link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
        assert http.get("/metrics", headers=link).status_code == 200


def test_a_session_has_its_role_until_it_ends(tmp_path, accounts):
    with serving(tmp_path, sign_in=True) as http:
        assert http.get("/healthz").status_code == 200
        for path in ("/metrics", "/openapi.json", "/anything"):
            assert http.get(path).status_code == 401
        assert signed_in(http, "wrong password").status_code == 401
        assert "HttpOnly" in signed_in(http).headers["set-cookie"]
        assert http.post("/label").json() == "Tech"
        assert http.post("/remove").status_code == 403

        cookies = dict(http.cookies)
        http.delete("/api/session")
        http.cookies.update(cookies)
        assert http.post("/label").status_code == 401


def test_a_new_password_ends_sessions(accounts):
    session = accounts.sign_in("Tech", PASSWORD)
    assert accounts.by_session(session).role == Role.TECHNICIAN
    accounts.set_password("TECH", "another long one")
    assert accounts.by_session(session) is None
    assert accounts.sign_in("Tech", PASSWORD) is None


def test_a_token_works_until_removed_and_no_secret_is_stored(tmp_path, accounts):
    token = accounts.add_machine("prometheus", Role.OPERATOR)
    with serving(tmp_path, sign_in=True) as http:
        http.headers["Authorization"] = f"Bearer {token}"
        assert http.get("/metrics").status_code == 200
        assert http.post("/label").status_code == 403
        on_disk = b"".join(path.read_bytes() for path in tmp_path.glob("accounts.db*"))
        assert token.encode() not in on_disk
        assert PASSWORD.encode() not in on_disk
        accounts.remove("prometheus")
        assert http.get("/metrics").status_code == 401


def test_repeated_wrong_passwords_must_wait(tmp_path, accounts, monkeypatch):
    monkeypatch.setattr("service.sign_in_limit.FAILURES_A_MINUTE", 2)
    with serving(tmp_path, sign_in=True) as http:
        assert [signed_in(http, "wrong").status_code for _ in range(3)] == [401, 401, 429]


def test_tls(tmp_path, accounts):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=station")
    now = datetime.now(UTC)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(address, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    files = {"tls_certificate": tmp_path / "c.pem", "tls_key": tmp_path / "k.pem"}
    files["tls_certificate"].write_bytes(certificate.public_bytes(pem))
    with pytest.raises(ServiceError, match=r"k\.pem: No such file"), serving(tmp_path, **files):
        pass
    files["tls_key"].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    trust = ssl.create_default_context(cafile=files["tls_certificate"])
    with serving(tmp_path, trust, sign_in=True, **files) as http:
        assert http.base_url.scheme == "https"
        assert "Secure" in signed_in(http).headers["set-cookie"]


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        config = WebConfig(port=other.getsockname()[1])
        with pytest.raises(ServiceError, match=f"{config.port}: the port is in use"):
            WebServer(small_app(tmp_path, config), config)
