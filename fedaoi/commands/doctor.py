"""`fedaoi doctor`."""

import json
import logging
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fedaoi.commands.model_options import Json
from service.errors import ServiceError


def doctor(
    config: Annotated[
        Path | None,
        typer.Option(help="A station's or an aggregator's. Otherwise all in /etc/fedaoi."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check camera, broker, certificates, disk and model, and say how to fix each."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

    from fedaoi.doctor.checkup import check_installation, check_service
    from fedaoi.services import installed_configs, load_either

    # The services' own code logs what the findings say better.
    logging.getLogger("federation").addHandler(logging.NullHandler())
    try:
        paths = [config] if config else installed_configs()
    except PermissionError:
        raise ServiceError("/etc/fedaoi is private; run this with sudo, or give --config") from None
    configs = {path: load_either(path) for path in paths}
    parts = {str(path): check_service(path, settings) for path, settings in configs.items()}
    parts["this installation"] = check_installation(with_starter=not configs)
    rows = []
    for subject, findings in parts.items():
        if not as_json:
            typer.secho(subject, bold=True)
        for finding in findings:
            rows.append({"subject": subject, **asdict(finding)})
            if not as_json:
                typer.echo(f"  {finding.state:8} {finding.check:13} {finding.found}")
                if finding.remedy:
                    typer.echo(f"  {'':22} {finding.remedy}")
    if as_json:
        typer.echo(json.dumps(rows))
    raise typer.Exit(any(row["state"] == "failed" for row in rows))
