from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509

from service.certificates import ensure_self_signed


def test_a_self_signed_certificate_names_the_machine_and_is_never_replaced(tmp_path):
    files = tmp_path / "own/server.der", tmp_path / "own/key.pem"
    ensure_self_signed(*files, "一号线" * 30, "检测.example", uri="urn:fedaoi:line")
    made = [file.read_bytes() for file in files]
    certificate = x509.load_der_x509_certificate(made[0])
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert ip_address("127.0.0.1") in names.get_values_for_type(x509.IPAddress)
    assert "检测.example".encode("idna").decode() in names.get_values_for_type(x509.DNSName)
    assert names.get_values_for_type(x509.UniformResourceIdentifier) == ["urn:fedaoi:line"]
    assert certificate.not_valid_after_utc > datetime.now(UTC) + timedelta(days=19 * 365)
    assert files[1].stat().st_mode & 0o777 == 0o600

    ensure_self_signed(*files, "renamed", "0.0.0.0")
    assert [file.read_bytes() for file in files] == made
