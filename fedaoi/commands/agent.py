"""`fedaoi agent`: the line-side service."""

import os
from pathlib import Path
from typing import Annotated

import typer


def agent(
    config: Annotated[Path, typer.Option(help="The station's TOML config file.")],
) -> None:
    """Run a station: inspect boards, serve its pages, and learn from its labels."""
    from service.lifecycle import configure_logging, stop_on_signals

    stop = stop_on_signals()
    # A dead camera is one alarm; FFmpeg would also print a line at every retry.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

    from agent.config import AgentConfig
    from agent.run import run
    from service.config import load_config

    settings = load_config(config, AgentConfig)
    configure_logging()
    run(settings, stop)
