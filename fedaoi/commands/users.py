"""`fedaoi users`: who may sign in to a station or an aggregator."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from service.accounts import Accounts, Role
from service.ownership import require_owner

app = typer.Typer(
    help="Manage who may sign in. Changes reach a running service at once.", no_args_is_help=True
)

Name = Annotated[str, typer.Argument(help="The name shown beside labels and acknowledgements.")]
Config = Annotated[Path, typer.Option(help="The station's or the aggregator's config file.")]
RoleOption = Annotated[Role, typer.Option(help="Each role may do all that those before it may.")]


@app.command()
def add(name: Name, config: Config, role: RoleOption = Role.OPERATOR) -> None:
    """Add a person. The password is asked for, or read from standard input."""
    _accounts(config).add_person(name, role, _read_password())
    typer.echo(f"Added {name} as {role}.")


@app.command()
def token(name: Name, config: Config, role: RoleOption = Role.OPERATOR) -> None:
    """Add a machine, and print the token that it sends as `Authorization: Bearer TOKEN`."""
    typer.echo(_accounts(config).add_machine(name, role))


@app.command()
def password(name: Name, config: Config) -> None:
    """Change a person's password, and sign them out everywhere."""
    _accounts(config).set_password(name, _read_password())
    typer.echo(f"Changed the password of {name}.")


@app.command()
def remove(name: Name, config: Config) -> None:
    """Remove a person or a machine. Their labels stay."""
    _accounts(config).remove(name)
    typer.echo(f"Removed {name}.")


@app.command("list")
def list_accounts(config: Config) -> None:
    """List people and machines."""
    for account in _accounts(config).all():
        typer.echo(f"{account.name}\t{account.role}\t{'machine' if account.machine else 'person'}")


def _accounts(config: Path) -> Accounts:
    from pydantic import ConfigDict

    from service.config import ConfigPath, Section, load_config

    class AnyService(Section):
        model_config = ConfigDict(extra="ignore")
        state_dir: ConfigPath

    state_dir = load_config(config, AnyService).state_dir
    require_owner(state_dir)
    return Accounts(state_dir)


def _read_password() -> str:
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().rstrip("\r\n")
