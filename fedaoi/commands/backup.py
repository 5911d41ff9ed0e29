"""`fedaoi backup` and `fedaoi restore`."""

import os
import time
from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path, typer.Option(help="The station's or the aggregator's config file.")]


def backup(
    out: Annotated[
        Path, typer.Argument(help="A new zip file, or a folder to make a dated one in.")
    ],
    config: Config,
    labelled_only: Annotated[
        bool, typer.Option("--labelled-only", help="Leave out the images of unlabelled boards.")
    ] = False,
) -> None:
    """Copy a station's or the aggregator's state into one file. The service may go on running."""
    from fedaoi.backup.making import back_up
    from fedaoi.services import load_either, name_of

    settings = load_either(config)
    if out.is_dir():
        out /= f"{name_of(settings)}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.zip"
    os.nice(10)  # inspection comes first
    manifest = back_up(settings, out, labelled_only)
    typer.echo(f"{out}: {manifest.files:,} files, {out.stat().st_size / 1e6:,.1f} MB")


def restore(
    backup: Annotated[Path, typer.Argument(help="A file from `fedaoi backup`.")], config: Config
) -> None:
    """Put a stopped service's state back from a backup. What is there now is kept beside it."""
    from fedaoi.backup import restoring
    from fedaoi.services import load_either

    restored = restoring.restore(load_either(config), backup)
    manifest = restored.manifest
    typer.echo(f"Restored {manifest.name} as of {manifest.time:%Y-%m-%d %H:%M} UTC. Start it now.")
    if restored.replaced:
        typer.echo(f"The state that was there is in {restored.replaced}.")
    for line in restored.to_check:
        typer.echo(line)
