"""The first config file of each service. People edit these, so they are never written again."""

from fedaoi.provision.ledger import FederationSetup
from federation.wire.topics import AGGREGATOR

_FLEET_PRIVACY = """\
[privacy]
secure_aggregation = true   # a round then needs at least three sites

"""


def site_privacy(required: bool = True) -> str:
    """The text of a site's `[learning.privacy]` table."""
    return f"""\
[learning.privacy]
members_dir = "members"     # the sites that it sums with: see `fedaoi provision members --help`
require_secure_aggregation = {str(required).lower()}
min_sites = 3

"""


def agent(setup: FederationSetup, name: str) -> str:
    """The text of a site's `agent.toml`."""
    return f"""\
# The station of {name}. docs/settings.md lists every setting.
# Relative paths start at this file's folder.
name = "{name}"
state_dir = "{_state_dir(setup, "agent")}"

[source]
kind = "upload"             # boards come from the page or over HTTP

# Or a camera:
# kind = "usb"
# device = 0

# Or a folder that the camera's own software writes to:
# kind = "folder"
# path = "/mnt/camera"

{_web(setup, 8080)}
[learning]
signing_key = "signing.key"
aggregator_key = "aggregator.pub"
# approval = "always"       # under change control: each new model waits on the Model page

{site_privacy() if setup.secure else ""}[learning.broker]
{_broker(setup, name)}"""


def aggregator(setup: FederationSetup) -> str:
    """The text of `aggregator.toml`."""
    return f"""\
# The aggregator. docs/settings.md lists every setting.
# Relative paths start at this file's folder.
state_dir = "{_state_dir(setup, "aggregator")}"
signing_key = "signing.key"
sites_dir = "sites"         # a site is enrolled while this holds its <name>.pub

[rounds]
new_labels = 20             # across the fleet
min_sites = 2               # in a round of two, each can work out the other's update

[strategy]
name = "fedavg"             # "median" or "trimmed_mean" where a site may misbehave

{_FLEET_PRIVACY if setup.secure else ""}{_web(setup, 8090)}
[broker]
{_broker(setup, AGGREGATOR)}"""


def _state_dir(setup: FederationSetup, service: str) -> str:
    return "state" if setup.local else f"/var/lib/fedaoi/{service}"


def _web(setup: FederationSetup, usual_port: int) -> str:
    port = "0                    # any free one; the log names it" if setup.local else usual_port
    return f"""\
[web]
host = "127.0.0.1"          # any other address needs accounts: see `fedaoi users --help`
port = {port}
"""


def _broker(setup: FederationSetup, name: str) -> str:
    lines = [f'host = "{setup.hosts[0]}"', f"port = {setup.port}", f'prefix = "{setup.prefix}"']
    if setup.existing_broker:
        lines.append('ca = "ca.pem"' if setup.broker_ca else "tls = true")
        lines += [f'username = "{name}"', 'password_file = "password"']
    else:
        lines += ['ca = "ca.pem"', 'certificate = "tls.pem"', 'key = "tls.key"']
    return "\n".join(lines) + "\n"
