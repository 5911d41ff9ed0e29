"""`fedaoi provision request`, `sign`, `accept` and `members`: a site that keeps its own keys."""

from pathlib import Path
from typing import Annotated

import typer

from fedaoi.commands.provision import DAYS, INSTALL, Days, Folder, report, update_broker
from federation.errors import FederationError

Into = Annotated[Path, typer.Option(help="The site's own folder, which holds its keys.")]
Expected = Annotated[
    str | None,
    typer.Option(
        help="The fingerprint that the other side told you. Nothing is done if it differs."
    ),
]


def request(
    name: Annotated[str, typer.Argument(help="The site's name.")],
    out: Into,
    existing_broker: Annotated[
        bool, typer.Option("--existing-broker", help="The federation's broker takes passwords.")
    ] = False,
) -> None:
    """At a site: make its keys, and a request for the operator that holds nothing secret."""
    from fedaoi.provision.own_keys import make_request

    path, made = make_request(name, out, existing_broker)
    steps = [
        f"Send {path} to the federation's operator. Every other file stays here.",
        f"Tell them its fingerprint by another way, such as by phone: {_of(made.signing_key)}",
    ]
    report(f"Made the request of {name}", steps)


def sign(
    folder: Folder,
    request_file: Annotated[Path, typer.Argument(metavar="REQUEST", help="A site's request.")],
    fingerprint: Expected = None,
    days: Days = DAYS,
) -> None:
    """At the operator: admit or renew a site by its request."""
    from fedaoi.provision.folder import opened
    from fedaoi.provision.request import SigningRequest

    asked = SigningRequest.read(request_file)
    name, theirs = asked.name, _of(asked.signing_key)
    _compare(fingerprint, theirs, f"the request of {name}")
    with opened(folder) as fleet:
        returning = name in fleet.ledger.revoked
        fleet.sign(asked, days)
    ours = _of(fleet.ledger.identities["aggregator"].signing_key or "")
    steps = [
        f"Send {fleet.folder_of(name)} back to {name}. It holds nothing secret.",
        f"Tell them the aggregator's fingerprint by another way: {ours}",
        f"Copy {folder}/aggregator/sites/{name}.pub to the aggregator.",
        f"For secure aggregation, send every site the folder {folder}/aggregator/sites.",
    ]
    if not fleet.ledger.setup.secure:
        steps.append(
            f"Set privacy.secure_aggregation = true at the aggregator. Without it, {name} joins "
            "no round unless it accepts with --allow-plain."
        )
    if fleet.ledger.setup.existing_broker or returning:
        steps.append(update_broker(folder, fleet.ledger.setup.existing_broker))
    report(f"Signed the request of {name}, with the fingerprint {theirs}", steps)


def accept(
    returned: Annotated[Path, typer.Argument(help="The folder that the operator sent back.")],
    into: Into,
    fingerprint: Expected = None,
    allow_plain: Annotated[
        bool,
        typer.Option(
            "--allow-plain",
            help="Join rounds without secure aggregation too. Others then see this site's updates.",
        ),
    ] = False,
) -> None:
    """At a site: put the operator's answer beside the site's keys."""
    from fedaoi.provision.own_keys import check_returned, take_returned
    from federation.wire.keys import fingerprint_of

    found = fingerprint_of(check_returned(returned, into))
    _compare(fingerprint, found, "the aggregator's key")
    take_returned(returned, into, allow_plain)
    steps = [
        f"For secure aggregation, run `fedaoi provision members SITES --into {into}`.",
        f"If the station is not installed yet, {into} is ready {INSTALL}.",
    ]
    report(f"Accepted the aggregator with the fingerprint {found}", steps)


def members(
    sites: Annotated[Path, typer.Argument(help="The operator's folder of sites' public keys.")],
    into: Into,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """At a site: accept the sites that it will join secure sums with."""
    from fedaoi.provision.own_keys import MEMBERS, read_members, write_members
    from federation.wire.keys import fingerprint_of

    if not (into / "agent.toml").is_file():
        raise FederationError(f"{into}: not a site's folder, as it has no agent.toml")
    if not (offered := read_members(sites)):
        raise FederationError(f"{sites}: holds no site's .pub file")
    known = read_members(into / MEMBERS) if (into / MEMBERS).is_dir() else {}
    for name, key in sorted((known | offered).items()):
        change = "new" if name not in known else "leaves" if name not in offered else ""
        change = change or ("" if key == known[name] else "NEW KEY")
        typer.echo(f"{name:40}  {fingerprint_of(key)}  {change}".rstrip())
    if offered != known and not yes:
        typer.confirm("Have those sites themselves confirmed the new fingerprints?", abort=True)
    write_members(offered, into / MEMBERS)
    typer.echo(f"{len(offered)} members are accepted. A running station needs no restart.")


def _of(public_pem: str) -> str:
    from federation.wire.keys import fingerprint_of, parse_public_key

    return fingerprint_of(parse_public_key(public_pem.encode(), "a signing key"))


def _compare(expected: str | None, found: str, what: str) -> None:
    if expected is not None and "".join(filter(str.isalnum, expected.lower())) != found.replace(
        "-", ""
    ):
        raise FederationError(f"{what} has the fingerprint {found}, not {expected}")


COMMANDS = (request, sign, accept, members)
