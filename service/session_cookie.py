"""How a browser holds its session token."""

import hashlib
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from service.accounts import SESSION_SECONDS

_SIGN_OUT_HEADER = "Fedaoi-Session-Half"


class SessionCookie:
    """The token in two halves, each a cookie, and of no use alone.

    Scripts cannot read one half, so they cannot steal the session. A page can delete the other,
    so it can sign out while the service is unreachable.
    """

    def __init__(self, state_dir: Path) -> None:
        # Browsers share cookies between ports, and one machine may run several services.
        self._hidden = "fedaoi_" + hashlib.sha256(bytes(state_dir.absolute())).hexdigest()[:8]
        self.readable = f"{self._hidden}_page"

    def token(self, request: Request) -> str | None:
        """The token that a request carries. A page that signs out sends its half as a header."""
        hidden = request.cookies.get(self._hidden)
        readable = request.cookies.get(self.readable) or request.headers.get(_SIGN_OUT_HEADER)
        return hidden + readable if hidden and readable else None

    def store(self, response: Response, token: str, secure: bool) -> None:
        """Hand a new session's token to the browser."""
        half = len(token) // 2
        response.set_cookie(
            self._hidden, token[:half], SESSION_SECONDS, httponly=True, secure=secure
        )
        response.set_cookie(self.readable, token[half:], SESSION_SECONDS, secure=secure)

    def delete(self, response: Response) -> None:
        """Have the browser forget both halves."""
        for name in (self._hidden, self.readable):
            response.delete_cookie(name)
