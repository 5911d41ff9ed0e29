"""`fedaoi aggregator`: the service that runs rounds and makes releases."""

from pathlib import Path
from typing import Annotated

import typer


def aggregator(
    config: Annotated[Path, typer.Option(help="The aggregator's TOML config file.")],
) -> None:
    """Run rounds over MQTT, gate each candidate and release those that pass."""
    from aggregator.config import AggregatorConfig
    from aggregator.service import Aggregator
    from aggregator.web.app import serving
    from service.config import load_config
    from service.lifecycle import configure_logging, lock_state_dir, stop_on_signals
    from service.notify import Notifier

    settings = load_config(config, AggregatorConfig)
    configure_logging()
    stop, notifier = stop_on_signals(), Notifier()
    with lock_state_dir(settings.state_dir):
        service = Aggregator(settings)
        with serving(service) as url:
            notifier.ready(f"Pages at {url}")
            service.run(stop, notifier.alive)
            notifier.stopping()
