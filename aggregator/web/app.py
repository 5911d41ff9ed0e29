"""The aggregator's web application."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from aggregator.service import Aggregator
from aggregator.web.control import control_socket
from aggregator.web.metrics import fleet_registry
from aggregator.web.routes import add_fleet_routes
from service.server import WebServer
from service.web import Page, add_page, create_app

log = logging.getLogger(__name__)

_HERE = Path(__file__).parent


def fleet_app(aggregator: Aggregator) -> FastAPI:
    app = create_app(
        "aggregator",
        aggregator.config.web,
        aggregator.config.state_dir,
        pages=[Page("/", "Fleet")],
        registry=fleet_registry(aggregator),
        healthy=lambda: _problem(aggregator.alarms()),
    )
    add_fleet_routes(app, aggregator)
    add_page(app.router, "/", _HERE / "templates" / "fleet.html")
    app.mount("/static/fleet", StaticFiles(directory=_HERE / "static"))
    return app


def _problem(alarms: dict[str, str]) -> str | None:
    """Anyone may ask for health, so the alarms' own words, with hosts and paths, stay out."""
    if "storage" in alarms:
        return "rounds are held up by a fault"
    return "there is no connection to the broker" if "broker" in alarms else None


@contextmanager
def serving(aggregator: Aggregator) -> Iterator[str]:
    """Yields the page's address. The caller holds the lock of the state folder."""
    with ExitStack() as stack:
        server = WebServer(fleet_app(aggregator), aggregator.config.web)
        stack.callback(server.stop)
        server.start()
        stack.enter_context(control_socket(aggregator, server.url))
        log.info("The aggregator is ready at %s", server.url)
        yield server.url
