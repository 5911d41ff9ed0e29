"""The `fedaoi` command. Command modules import lazily, so that each starts quickly."""

import sys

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
    qualify,
    study,
    train,
    users,
)
from federation.errors import FederationError
from models.errors import ModelError
from service.errors import ServiceError
from service.lifecycle import print_error

BAD_INPUT = 2

app = typer.Typer(
    help="Federated optical inspection for printed circuit boards.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(inspect.inspect)
app.command()(qualify.qualify)
app.command()(train.train)
app.command()(evaluate.evaluate)
app.command()(export.export)
app.command()(backbone.backbone)
app.command()(study.study)
app.command()(agent.agent)
app.command()(aggregator.aggregator)
app.command()(doctor.doctor)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(fleet.status)
app.add_typer(fleet.app, name="fleet")
app.add_typer(provision.app, name="provision")
app.add_typer(data.app, name="data")
app.add_typer(labels.app, name="labels")
app.add_typer(users.app, name="users")


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="fedaoi")
    except (DataError, FederationError, ModelError, ServiceError) as error:
        print_error(f"fedaoi: {error}")
        sys.exit(BAD_INPUT)
    except OSError as error:
        if error.filename is None:
            raise
        print_error(f"fedaoi: {error.filename}: {error.strerror}")
        sys.exit(BAD_INPUT)
