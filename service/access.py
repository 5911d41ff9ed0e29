"""Who may make a request: its origin, the caller's identity, and roles.

A route asks for a role by a parameter: `def save(person: Technician)`. Routes that ask for
none are open to everyone who is signed in.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated
from urllib.parse import quote, unquote, urlsplit

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.accounts import Accounts, Person, Role
from service.addresses import is_loopback
from service.session_cookie import SessionCookie

_LONGEST_NAME = 64
_PUBLIC_PATHS = ("/sign-in", "/api/session", "/healthz")
_PROXY_HEADERS = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"}
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; "
        "base-uri 'none'; form-action 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def foreign_reason(request: Request, sign_in: bool) -> str | None:
    """Why a request counts as coming from another site's page, if it does."""
    method, headers = request.method, request.headers
    host = headers.get("host", "")
    try:
        host_name = urlsplit(f"//{host}").hostname or ""
        origin = urlsplit(headers["origin"]).netloc if "origin" in headers else host
    except ValueError:
        return "the Host or Origin header is malformed"
    # Any site can point a name of its own at 127.0.0.1, and would then share our origin.
    if not sign_in and not is_loopback(host_name):
        return "without sign-in, this service answers only as localhost; set web.sign_in"
    # A proxy on this machine may call us localhost, and would hand admin rights to its network.
    # Left to its defaults, nginx adds no header, but it speaks HTTP/1.0, which browsers do not.
    proxied = request.scope["http_version"] == "1.0" or _PROXY_HEADERS & set(headers)
    if proxied and not sign_in:
        return "requests through a proxy need sign-in; set web.sign_in"
    following_a_link = method == "GET" and headers.get("sec-fetch-mode") == "navigate"
    elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if origin.lower() != host.lower() or (elsewhere and not following_a_link):
        return "requests from other origins are refused"
    return None


def _at_the_machine(request: Request) -> Person:
    """Where nobody signs in, the caller is an admin and goes by the name typed into the page."""
    typed = unquote(request.headers.get("fedaoi-author", ""))
    name = " ".join(typed.split())[:_LONGEST_NAME]
    return Person(name or "local user", Role.ADMIN, signed_in=False)


class _AccessEnded(Exception):
    """The account or session behind an open event stream is gone."""


class Guard:
    """Middleware that checks who makes each request. `accounts` is None if nobody signs in."""

    def __init__(self, app: ASGIApp, accounts: Accounts | None, cookie: SessionCookie) -> None:
        self._app = app
        self._accounts = accounts
        self._cookie = cookie

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, is_event_stream = Request(scope), False

        async def guarded_send(message: Message) -> None:
            nonlocal is_event_stream
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
                is_event_stream = headers.get("content-type", "").startswith("text/event-stream")
            # Such a reply never ends by itself, so the caller is checked again for each event.
            elif is_event_stream and not self._identify(request):
                raise _AccessEnded
            await send(message)

        try:
            await (self._refusal(request) or self._app)(scope, receive, guarded_send)
        except* _AccessEnded:
            await send({"type": "http.response.body"})

    def _refusal(self, request: Request) -> Response | None:
        if reason := foreign_reason(request, self._accounts is not None):
            return JSONResponse({"detail": reason}, 403)
        request.state.person = self._identify(request)
        path = request.scope["path"]
        if request.state.person or path in _PUBLIC_PATHS or path.startswith("/static/"):
            return None
        if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
            wanted = f"{path}?{request.url.query}".removesuffix("?")
            return RedirectResponse(f"/sign-in?next={quote(wanted, safe='')}", 303)
        return JSONResponse({"detail": "sign in first"}, 401, {"WWW-Authenticate": "Bearer"})

    def _identify(self, request: Request) -> Person | None:
        if self._accounts is None:
            return _at_the_machine(request)
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._accounts.by_token(token.strip())
        session = self._cookie.token(request)
        return self._accounts.by_session(session) if session else None


def _needs(role: Role) -> Callable[[Request], Awaitable[Person]]:
    async def person_with_role(request: Request) -> Person:
        person: Person = request.state.person
        if not person.role.includes(role):
            raise HTTPException(403, f"this needs the {role} role")
        return person

    return person_with_role


Operator = Annotated[Person, Depends(_needs(Role.OPERATOR))]
Technician = Annotated[Person, Depends(_needs(Role.TECHNICIAN))]
Admin = Annotated[Person, Depends(_needs(Role.ADMIN))]
