from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from service.broker import BrokerConfig, broker_client, certificate_warning
from service.errors import ServiceError

END = datetime(2040, 6, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("settings", "port"),
    [
        ({"host": "localhost"}, 1883),
        ({"host": "::1"}, 1883),
        ({"host": "broker.example", "allow_plaintext": True}, 1883),
        ({"host": "broker.example", "tls": True}, 8883),
        ({"host": "127.0.0.1.example"}, None),
        ({"host": "192.0.2.1", "username": "north"}, None),
    ],
)
def test_plain_text_beyond_loopback_must_be_asked_for(settings, port):
    if port:
        assert BrokerConfig(**settings).address[1] == port
    else:
        with pytest.raises(ValueError, match="allow_plaintext"):
            BrokerConfig(**settings)


def test_a_missing_password_file_is_named(tmp_path):
    with pytest.raises(ServiceError, match="secret: cannot read the broker password: No such"):
        broker_client(BrokerConfig(username="north", password_file=tmp_path / "secret"), "north")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_file_may_be_saved_on_windows(tmp_path, encoding):
    (path := tmp_path / "secret").write_bytes("gehäim+A-~{\r\n".encode(encoding))
    client = broker_client(BrokerConfig(username="north", password_file=path), "north")
    assert client.password == "gehäim+A-~{"


@pytest.mark.parametrize(("days", "words"), [(31, None), (30, "expires on"), (-1, "expired on")])
def test_a_certificate_is_warned_of_in_its_last_30_days(tmp_path, days, words):
    key, name = Ed25519PrivateKey.generate(), x509.Name.from_rfc4514_string("CN=north")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, END - timedelta(365), END)
    path = tmp_path / "north.pem"
    path.write_bytes(builder.sign(key, None).public_bytes(Encoding.PEM))
    warning = certificate_warning(BrokerConfig(certificate=path, key=path), END - timedelta(days))
    assert warning == (words and f"The certificate {path} {words} 2040-06-30. Renew it.")


def test_the_brokers_own_certificate_is_warned_of_too():
    warning = certificate_warning(BrokerConfig(), END - timedelta(3), int(END.timestamp()))
    assert warning == "The broker's certificate expires on 2040-06-30. Renew it."
