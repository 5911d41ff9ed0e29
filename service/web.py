"""The web application that each service adds its own pages and routes to."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, FileSystemLoader
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from pydantic import Field, model_validator

from service.access import Guard
from service.accounts import Accounts
from service.addresses import is_loopback
from service.answers import Health
from service.config import ConfigPath, SecretPath, Section
from service.errors import ServiceError
from service.session_cookie import SessionCookie
from service.sign_in import session_routes

_HERE = Path(__file__).parent
_MAX_BODY_BYTES = 1_000_000


class WebConfig(Section):
    """The `[web]` table of either service."""

    host: str = "127.0.0.1"
    port: int = Field(default=8080, ge=0, le=65535)
    sign_in: bool | None = None
    """Unset, people sign in exactly when `host` is not loopback."""
    tls_certificate: ConfigPath | None = None
    tls_key: SecretPath | None = None
    allow_plaintext: bool = False
    """Serve plain HTTP beyond loopback, as behind a proxy on another machine."""

    @property
    def encrypted(self) -> bool:
        """Whether the pages are served over TLS, with a self-signed certificate if none is set."""
        return bool(self.tls_certificate) or not (self.allow_plaintext or is_loopback(self.host))

    @property
    def needs_sign_in(self) -> bool:
        """Whether requests must come with a session or a token."""
        return bool(self.sign_in) or not is_loopback(self.host)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sign_in is False and self.needs_sign_in:
            raise ValueError("sign_in can be false only when host is a loopback address")
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("tls_certificate and tls_key go together")
        return self


@dataclass(frozen=True)
class Page:
    """A link in the navigation bar, shown to those who have the role."""

    path: str
    title: str
    role: str = "operator"


def create_app(
    name: str,
    config: WebConfig,
    state_dir: Path,
    *,
    pages: Sequence[Page],
    registry: CollectorRegistry,
    healthy: Callable[[], str | None],
) -> FastAPI:
    """Build a service's web application. `healthy` returns what is wrong with it, or None."""
    app = FastAPI(
        title=f"fedaoi: {name}",
        version=version("fedaoi"),
        docs_url=None,  # these two pages load their scripts from the internet
        redoc_url=None,
        max_body_size=_MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    cookie = SessionCookie(state_dir)
    app.state.name, app.state.pages = name, pages
    app.state.state_dir, app.state.cookie = state_dir, cookie
    accounts = Accounts(state_dir) if config.needs_sign_in else None
    if accounts:
        if not accounts.all():
            raise ServiceError(
                f"pages on {config.host} need sign-in, and there is no account yet. Add one: "
                "fedaoi users add NAME --role admin --config FILE"
            )
        app.include_router(session_routes(accounts, cookie))
        add_page(app.router, "/sign-in", _HERE / "templates" / "sign-in.html")
    app.add_middleware(Guard, accounts=accounts, cookie=cookie)
    app.mount("/static/shared", StaticFiles(directory=_HERE / "static"))
    app.add_exception_handler(RequestValidationError, _explain_bad_request)
    for kind in (OSError, sqlite3.Error):
        app.add_exception_handler(kind, _explain_storage_fault)

    @app.get(
        "/healthz",
        tags=["monitoring"],
        responses={503: {"description": "Not healthy"}},
        response_model=Health,
    )
    async def health() -> Response:
        problem = healthy()
        return JSONResponse({"ok": not problem, "problem": problem}, 503 if problem else 200)

    @app.get("/metrics", tags=["monitoring"], response_class=PlainTextResponse)
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    return app


def add_page(router: APIRouter, path: str, template: Path, *includes: Path) -> None:
    """Serve a Jinja template that extends `layout.html`, or one in the `includes` folders.

    Someone who lacks the role of the page's link is told so in its place.
    """
    loader = FileSystemLoader([template.parent, *includes, _HERE / "templates"])
    templates = Environment(loader=loader, autoescape=True)
    page, refusal = map(templates.get_template, (template.name, "needs-role.html"))

    @router.get(path, include_in_schema=False)
    async def show(request: Request) -> HTMLResponse:
        person, state = request.state.person, request.app.state
        links = [link for link in state.pages if person and person.role.includes(link.role)]
        shown = {"name": state.name, "person": person, "links": links, "path": path}
        closed = next((one for one in state.pages if one.path == path and one not in links), None)
        chosen = refusal if closed else page
        return HTMLResponse(chosen.render(shown, closed=closed, cookie=state.cookie.readable))


def _explain_bad_request(_: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    faults = [
        f"{'.'.join(map(str, fault['loc'][1:])) or fault['loc'][0]}: "
        + fault["msg"].removeprefix("Value error, ")
        for fault in error.errors()[:5]
    ]
    return JSONResponse({"detail": "; ".join(faults)}, 422)


def _explain_storage_fault(_: Request, error: Exception) -> Response:
    cause = error.strerror if isinstance(error, OSError) and error.strerror else error
    return JSONResponse({"detail": f"the disk or the database failed: {cause}"}, 507)
