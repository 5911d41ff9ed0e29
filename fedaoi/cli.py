"""The `fedaoi` command. Command modules import lazily, so that each starts quickly."""

import sys
from importlib.metadata import version
from typing import Annotated

import typer

from boards.errors import DataError
from fedaoi.commands import (
    agent,
    aggregator,
    backbone,
    backup,
    data,
    demo,
    doctor,
    evaluate,
    export,
    fleet,
    inspect,
    labels,
    provision,
    provision_own_keys,
    qualify,
    study,
    teach,
    train,
    users,
)
from federation.errors import FederationError
from fileio.errors import NewerFormatError
from models.errors import ModelError
from models.training import availability
from service.errors import ServiceError
from service.lifecycle import print_error

BAD_INPUT = 2

app = typer.Typer(
    help="Federated optical inspection for printed circuit boards.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
# `fedaoi --help` shows each command under the people who use it.
_START = "For a first look"
_QUALITY = "For those who train and qualify models"
_STATION = "For those who run a station"
_FLEET = "For those who run a fleet"
_UPKEEP = "For those who look after either"

for panel, commands in {
    _START: (demo.demo, inspect.inspect, teach.teach),
    _QUALITY: (qualify.qualify, train.train, evaluate.evaluate, export.export, study.study),
    _STATION: (agent.agent, backbone.backbone),
    _FLEET: (aggregator.aggregator, fleet.status),
    _UPKEEP: (doctor.doctor, backup.backup, backup.restore),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(data.app, name="data", rich_help_panel=_QUALITY)
app.add_typer(labels.app, name="labels", rich_help_panel=_STATION)
app.add_typer(fleet.app, name="fleet", rich_help_panel=_FLEET)
for step in provision_own_keys.COMMANDS:
    provision.app.command(rich_help_panel="For a site that keeps its own keys")(step)
app.add_typer(provision.app, name="provision", rich_help_panel=_FLEET)
app.add_typer(users.app, name="users", rich_help_panel=_UPKEEP)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fedaoi {version('fedaoi')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="fedaoi")
    except (DataError, FederationError, ModelError, NewerFormatError, ServiceError) as error:
        print_error(f"fedaoi: {error}")
        sys.exit(BAD_INPUT)
    except ModuleNotFoundError as error:
        if error.name not in availability.PACKAGES:
            raise
        print_error(f"fedaoi: {availability.HOW_TO_INSTALL}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        if error.filename is None:
            raise
        print_error(f"fedaoi: {error.filename}: {error.strerror}")
        sys.exit(BAD_INPUT)
