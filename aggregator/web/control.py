"""The fleet's routes on a socket in the state folder, for the command line.

Whoever may open it could also edit the accounts beside it, so it asks for no sign-in.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import uvicorn
from fastapi import Depends, FastAPI, Request
from pydantic import Base64Bytes, BaseModel

from aggregator.service import Aggregator
from aggregator.web.client import SOCKET, USER_HEADER, socket_address
from aggregator.web.routes import add_fleet_routes
from models.folder import Manifest
from service.access import Admin
from service.accounts import Person, Role
from service.answers import Accepted
from service.errors import ServiceError


class _OfferedModel(BaseModel):
    """Sent whole, because the service may not be able to read the folder that it came from."""

    manifest: Manifest
    weights: Base64Bytes
    sums: Base64Bytes | None = None


async def _as_admin(request: Request) -> None:
    name = unquote(request.headers.get(USER_HEADER, "local user"))[:64]
    request.state.person = Person(name, Role.ADMIN, signed_in=False)


def _control_app(aggregator: Aggregator, page_url: str) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        dependencies=[Depends(_as_admin)],
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    add_fleet_routes(app, aggregator)
    app.get("/api/page")(lambda: page_url)

    @app.post("/api/offer", status_code=202, response_model=Accepted)
    def offer(person: Admin, model: _OfferedModel) -> dict[str, Any]:
        aggregator.offer(model.manifest, model.weights, person.name, model.sums)
        return {}

    return app


def _listen(state_dir: Path) -> socket.socket:
    path, listener = state_dir / SOCKET, socket.socket(socket.AF_UNIX)
    try:
        path.unlink(missing_ok=True)
        with socket_address(state_dir) as address:
            listener.bind(address)
        path.chmod(0o600)  # before listening, so that nobody else ever gets in
        listener.listen()
    except OSError as error:
        listener.close()
        raise ServiceError(f"{path}: cannot make a socket there: {error}") from None
    return listener


@contextmanager
def control_socket(aggregator: Aggregator, page_url: str) -> Iterator[None]:
    state_dir = aggregator.config.state_dir
    settings = uvicorn.Config(
        _control_app(aggregator, page_url),
        log_config=None,
        log_level="warning",
        access_log=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(settings)
    with _listen(state_dir) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(3)
            (state_dir / SOCKET).unlink(missing_ok=True)
