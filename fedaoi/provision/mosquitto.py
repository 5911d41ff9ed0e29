"""The broker's config, access list and password file, as Mosquitto 2 reads them."""

import base64
import getpass
import hashlib
import secrets
from pathlib import Path

from fedaoi.provision.ledger import FederationSetup, Ledger
from federation.wire.envelope import MAX_MESSAGE_BYTES
from federation.wire.topics import AGGREGATOR, Topics

INSTALLED_AT = {
    "ca.pem": "/etc/mosquitto/ca_certificates/fedaoi-ca.pem",
    "revoked.pem": "/etc/mosquitto/ca_certificates/fedaoi-revoked.pem",
    "tls.pem": "/etc/mosquitto/certs/fedaoi-tls.pem",
    "tls.key": "/etc/mosquitto/certs/fedaoi-tls.key",
    "acl": "/etc/mosquitto/conf.d/fedaoi.acl",
}
"""Mosquitto's AppArmor profile lets it read the files directly in these three folders."""
_PACKET_OVERHEAD_BYTES = 1000
# The only PBKDF2 count that Mosquitto 2.0 accepts. It is enough for long random passwords.
_ITERATIONS = 101


def config(setup: FederationSetup, folder: Path) -> str:
    """The text of `mosquitto.conf`.

    Its paths are absolute, as relative ones would start at the working directory.
    """
    place = {name: str(folder / name) for name in INSTALLED_AT} if setup.local else INSTALLED_AT
    listener = f"listener {setup.port}"
    if setup.local:
        # Started as root, Mosquitto would become a user who cannot read this folder.
        listener = f"user {getpass.getuser()}\n{listener} {setup.hosts[0]}"
    return f"""\
# The broker of a fedaoi federation.
{listener}
set_tcp_nodelay true
max_packet_size {MAX_MESSAGE_BYTES + _PACKET_OVERHEAD_BYTES}
# The protocol retains nothing, so no site need be able to park data here.
retain_available false

# Every client shows a certificate of the federation's authority.
tls_version tlsv1.2
cafile {place["ca.pem"]}
certfile {place["tls.pem"]}
keyfile {place["tls.key"]}
crlfile {place["revoked.pem"]}
require_certificate true
allow_anonymous false

# The name in it is the client's user name, and also its id, so that none can oust another.
use_identity_as_username true
use_username_as_clientid true
acl_file {place["acl"]}
"""


def access_list(ledger: Ledger) -> str:
    """The ACL file: which topics each user may publish and read."""
    topics = Topics(ledger.setup.prefix)
    text = f"""\
# Written by fedaoi provision, which replaces it when a site is revoked or added again.
# A site writes under its own name, and reads only what is addressed to it.
pattern write {topics.of("up", "%u", "+")}
pattern read {topics.of("down", "%u", "+")}

user {AGGREGATOR}
topic read {topics.of("up", "+", "+")}
topic write {topics.of("down", "+", "+")}
"""
    for site in ledger.revoked:
        text += "\n# Revoked. This also silences a connection that is already open.\n"
        text += f"user {site}\ntopic deny {topics.prefix}/#\n"
    return text


def password_hash(password: str) -> str:
    """Salted PBKDF2-SHA512, as `mosquitto_passwd` writes it."""
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ITERATIONS)
    return f"$7${_ITERATIONS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"


def password_file(ledger: Ledger) -> str:
    """The lines to add to an existing broker's `password_file`."""
    identities = sorted(ledger.identities.items())
    return "".join(f"{name}:{identity.password_hash}\n" for name, identity in identities)
