"""`fedaoi provision`: keys, certificates and a config folder for each machine."""

import json
import shlex
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from federation.errors import FederationError

app = typer.Typer(
    help="Make a federation's keys, certificates and configs, and add, renew or revoke sites.",
    no_args_is_help=True,
)

DAYS = 730
INSTALL = "for scripts/install"
INSTALL_BROKER = "and run `sudo scripts/install-broker` on it there"

Folder = Annotated[Path, typer.Argument(help="The federation's provisioning folder.")]
Sites = Annotated[list[str], typer.Argument(help="Names of sites.")]
Days = Annotated[int, typer.Option(min=1, max=7300, help="How long certificates last.")]


@app.command()
def init(
    folder: Folder,
    sites: Annotated[
        list[str] | None, typer.Argument(help="Sites to make keys for. Others send a request.")
    ] = None,
    broker: Annotated[
        list[str] | None,
        typer.Option(help="The broker's host name or address. Repeat it for each that sites use."),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The broker's TLS port.")] = 8883,
    days: Days = DAYS,
    prefix: Annotated[str, typer.Option(help="The start of every MQTT topic.")] = "fedaoi",
    existing_broker: Annotated[
        bool,
        typer.Option("--existing-broker", help="Use passwords, on a TLS broker that you have."),
    ] = False,
    broker_ca: Annotated[
        Path | None, typer.Option(help="That broker's CA certificate, if it is not a public one.")
    ] = None,
    local: Annotated[
        bool, typer.Option("--local", help="For a trial: everything runs here, from FOLDER.")
    ] = False,
    secure: Annotated[
        bool, typer.Option("--secure", help="Write configs that use secure aggregation.")
    ] = False,
) -> None:
    """Make a new federation, with a folder each for its broker, its aggregator and its sites."""
    from pydantic import ValidationError

    from fedaoi.provision.folder import create, read_trusted
    from fedaoi.provision.ledger import FederationSetup, tidy_hosts
    from service.broker import BrokerConfig

    if not broker and (existing_broker or not local):
        raise FederationError("give --broker HOST, or --local for a trial on this machine")
    if broker and local and not existing_broker:
        raise FederationError("--local puts the broker on 127.0.0.1, so leave --broker out")
    if broker_ca and not existing_broker:
        raise FederationError("--broker-ca goes with --existing-broker")
    try:
        BrokerConfig(prefix=prefix)
    except ValidationError:
        raise FederationError(f"{prefix!r} cannot start a topic; try plant/fedaoi") from None
    setup = FederationSetup(
        hosts=tidy_hosts(broker or ["127.0.0.1"]),
        port=port,
        prefix=prefix,
        existing_broker=existing_broker,
        broker_ca=read_trusted(broker_ca) if broker_ca else None,
        local=local,
        secure=secure,
    )
    sites = sites or []
    create(folder, setup, sites, days)

    def at(path: str) -> str:
        return shlex.quote(str(folder / path))

    if existing_broker:
        steps = [f"Add {at('broker/passwords')} and {at('broker/acl')} to the broker's own lists."]
    elif local:
        # Debian keeps it in a folder that is on root's PATH only.
        program = "mosquitto" if shutil.which("mosquitto") else "/usr/sbin/mosquitto"
        steps = [f"{program} -c {at('broker/mosquitto.conf')}"]
    else:
        steps = [f"Copy {at('broker')} to the broker, {INSTALL_BROKER}."]
    if local:
        steps.append(f"fedaoi aggregator --config {at('aggregator/aggregator.toml')}")
        steps += [f"fedaoi agent --config {at(f'sites/{name}/agent.toml')}" for name in sites]
    else:
        steps.append(f"Copy {at('aggregator')} to the aggregator, {INSTALL}.")
        steps += [f"Give each site its own folder from {at('sites')}, {INSTALL}."] * bool(sites)
        steps.append(f"Keep {at('authority')} to yourself, and back it up.")
    if not sites:
        steps.append("Have each site run `fedaoi provision request`, and `sign` what it sends.")
    report(f"Made a federation of {', '.join(sites) or 'no sites yet'}", steps)


@app.command()
def add(folder: Folder, sites: Sites, days: Days = DAYS) -> None:
    """Add sites. A site that was revoked comes back with new keys."""
    from fedaoi.provision.folder import opened

    with opened(folder) as fleet:
        returning = set(sites) & set(fleet.ledger.revoked)
        fleet.add(sites, days)
    steps = [f"Give {fleet.folder_of(name)} to {name}, {INSTALL}." for name in sites]
    steps += [f"Copy {folder}/aggregator/sites/{name}.pub to the aggregator." for name in sites]
    if fleet.ledger.setup.existing_broker or returning:
        steps.append(update_broker(folder, fleet.ledger.setup.existing_broker))
    if fleet.ledger.setup.secure:
        steps.append(f"Have the other sites accept {folder}/aggregator/sites as their members.")
    report(f"Added {', '.join(sites)}", steps)


@app.command()
def renew(
    folder: Folder,
    names: Annotated[list[str], typer.Argument(help="Sites, aggregator, broker or authority.")],
    days: Days = DAYS,
    broker: Annotated[
        list[str] | None, typer.Option(help="For a broker that has moved: each of its names now.")
    ] = None,
) -> None:
    """Issue new certificates for the same keys or, with an existing broker, new passwords."""
    from fedaoi.provision.folder import opened
    from fedaoi.provision.ledger import AUTHORITY, BROKER, tidy_hosts

    if broker and BROKER not in names:
        raise FederationError("--broker goes with renewing the broker")
    with opened(folder) as fleet:
        if broker:
            fleet.ledger.setup.hosts = tidy_hosts(broker)
        fleet.renew(names, days)
    passwords, steps = fleet.ledger.setup.existing_broker, []
    for name in names:
        place = fleet.folder_of(name)
        if passwords:
            steps.append(f"Copy {place}/password to {name}, and restart it.")
        elif name == AUTHORITY:
            steps.append("Copy the new ca.pem in each machine's folder to that machine.")
        elif name == BROKER:
            steps.append(f"Copy {place} to the broker, {INSTALL_BROKER}.")
        else:
            steps.append(f"Copy {place}/tls.pem to {name}. It needs no restart.")
    if broker:
        steps.append("Change the broker's host in each config that names an old one.")
    if passwords or AUTHORITY in names:
        steps.append(update_broker(folder, passwords))
    report(f"Renewed {', '.join(names)}", steps)


@app.command()
def revoke(folder: Folder, sites: Sites) -> None:
    """Put sites out of the federation. They keep the models that they have."""
    from fedaoi.provision.folder import opened

    with opened(folder) as fleet:
        fleet.revoke(sites)
    steps = [f"Delete sites/{name}.pub at the aggregator, if it runs on a copy." for name in sites]
    steps.append(update_broker(folder, fleet.ledger.setup.existing_broker))
    report(f"Revoked {', '.join(sites)}", steps)


@app.command()
def place(
    folder: Annotated[Path, typer.Argument(help="This machine's folder from the provisioning.")],
    instance: Annotated[
        bool, typer.Option("--instance", help="As one of several stations on this machine.")
    ] = False,
    group: Annotated[str, typer.Option(help="The service's group.")] = "fedaoi",
    root: Annotated[Path, typer.Option(help="Put /etc/fedaoi under this folder.")] = Path("/"),
) -> None:
    """Copy a config folder to where its systemd unit reads it, and print the unit's name."""
    from fedaoi.provision.placing import place_config

    placed = place_config(folder, root, group, instance)
    kept = "is there already, and is left as it is"
    typer.echo(f"{placed.config} {'is in place' if placed.is_new else kept}.", err=True)
    typer.echo(placed.unit)


@app.command("list")
def list_identities(
    folder: Folder, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show who has an identity, when each certificate ends, and each key's fingerprint."""
    from fedaoi.provision.folder import opened
    from federation.wire.keys import fingerprint_of, parse_public_key
    from service.broker import EXPIRY_NOTICE

    with opened(folder) as fleet:
        ledger = fleet.ledger
    rows = []
    for name, identity in ledger.identities.items():
        state, ends = "valid", None
        if identity.certificate:
            end = identity.parsed_certificate().not_valid_after_utc
            if end - datetime.now(UTC) <= EXPIRY_NOTICE:
                state = "expired" if end <= datetime.now(UTC) else "expiring"
            ends = f"{end:%Y-%m-%d}"
        key = identity.signing_key and parse_public_key(identity.signing_key.encode(), name)
        fingerprint = fingerprint_of(key) if key else None
        rows.append({"name": name, "state": state, "ends": ends, "fingerprint": fingerprint})
    revoked = {"state": "revoked", "ends": None, "fingerprint": None}
    rows += [{"name": name, **revoked} for name in ledger.revoked]
    if as_json:
        typer.echo(json.dumps(rows))
        return
    width = max(map(len, [*ledger.identities, *ledger.revoked]))
    for row in rows:
        details = f"{row['ends'] or '':10}  {row['fingerprint'] or ''}"
        typer.echo(f"{row['name']:{width}}  {row['state']:8}  {details}".rstrip())


def update_broker(folder: Path, passwords: bool) -> str:
    if passwords:
        return f"Bring the broker's lists into line with passwords and acl in {folder}/broker."
    return (
        f"Copy {folder}/broker, with its new revoked.pem and acl, to the broker, {INSTALL_BROKER}."
    )


def report(done: str, steps: list[str]) -> None:
    typer.echo("\n  ".join([f"{done}. Next:", *steps]))
