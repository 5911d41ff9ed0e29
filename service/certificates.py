"""X.509 certificates: the parts that all share, and the one that a server signs for itself."""

import ipaddress
import socket
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fileio.atomic import write_atomically

# A line-side box whose clock is some hours slow must not find its certificate "not yet valid".
BACKDATE = timedelta(days=1)
# Clients trust a self-signed certificate one by one, so it should outlast the machine.
SELF_SIGNED_LIFE = timedelta(days=20 * 365)
_MAX_COMMON_NAME_BYTES = 64
_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment"),
    *("key_agreement", "key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


def ensure_self_signed(
    certificate: Path, key: Path, name: str, host: str, uri: str | None = None
) -> None:
    """Make a server's key and self-signed certificate, unless both files are there.

    An existing pair is never replaced, since clients have been told to trust it. The certificate
    is DER if its file ends in `.der`, and otherwise PEM. It names `host`, this machine's name and
    addresses, and the application `uri` that OPC UA asks for, which must be ASCII.
    """
    if certificate.exists() and key.exists():
        return
    private = rsa.generate_private_key(65537, 2048)  # OPC UA's policies take only RSA
    subject = common_name(name)
    names = [*([x509.UniformResourceIdentifier(uri)] if uri else []), *_own_names(host)]
    # OPC UA requires all five of a self-signed certificate, and TLS needs two of them.
    usage = key_usage(
        "digital_signature",
        "content_commitment",
        "key_encipherment",
        "data_encipherment",
        "key_cert_sign",
    )
    purposes = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    public = private.public_key()
    signed = (
        certificate_builder(subject, subject, public, datetime.now(UTC) + SELF_SIGNED_LIFE)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(private, hashes.SHA256())
    )
    # In this order, a crash never leaves a certificate beside another's key.
    certificate.unlink(missing_ok=True)
    pem = private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    write_atomically(key, pem, mode=0o600)
    encoding = Encoding.DER if certificate.suffix == ".der" else Encoding.PEM
    write_atomically(certificate, signed.public_bytes(encoding))


def fingerprint(certificate: Path) -> str:
    """The SHA-256 of a PEM certificate, which a person can compare with what a browser shows."""
    return (
        x509.load_pem_x509_certificate(certificate.read_bytes()).fingerprint(hashes.SHA256()).hex()
    )


def _own_names(host: str) -> Iterable[x509.GeneralName]:
    addresses = [
        address.address.partition("%")[0]  # without the zone of an IPv6 address
        for interface in psutil.net_if_addrs().values()
        for address in interface
        if address.family in (socket.AF_INET, socket.AF_INET6)
    ]
    names = []
    for each in (socket.gethostname(), host, "localhost", *addresses):
        if each not in ("", "0.0.0.0", "::"):
            with suppress(UnicodeError):  # not a name that a client could ask for
                names.append(alternative_name(each))
    return dict.fromkeys(names)


def common_name(name: str) -> x509.Name:
    """A subject with this common name, cut to the length that X.509 allows."""
    cut = name.encode()[:_MAX_COMMON_NAME_BYTES].decode(errors="ignore")
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, cut)])


def alternative_name(host: str) -> x509.GeneralName:
    """A host's name or IP address, as a subject alternative name."""
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


def key_usage(*allowed: str) -> x509.KeyUsage:
    """A key usage extension that allows only the named uses."""
    return x509.KeyUsage(**{usage: usage in allowed for usage in _USAGES})


def certificate_builder(
    subject: x509.Name, issuer: x509.Name, key: CertificatePublicKeyTypes, end: datetime
) -> x509.CertificateBuilder:
    """The start of any certificate: names, key, a random serial number and the dates."""
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.now(UTC) - BACKDATE)
        .not_valid_after(end)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )
