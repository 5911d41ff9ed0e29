"""The routes that open and close a person's session."""

import threading

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from service.accounts import Accounts
from service.session_cookie import SessionCookie
from service.sign_in_limit import SignInLimit


class Credentials(BaseModel):
    """What a person signs in with."""

    name: str = Field(max_length=64)
    password: str = Field(max_length=1024)


def session_routes(accounts: Accounts, cookie: SessionCookie) -> APIRouter:
    """Sign-in and sign-out, with a limit on wrong passwords from each address."""
    router = APIRouter(tags=["sign-in"])
    limit = SignInLimit()
    # Hashing is slow on purpose, and must never take every core from inspection.
    hashing = threading.Lock()

    @router.post("/api/session", status_code=204)
    def sign_in(credentials: Credentials, request: Request, response: Response) -> None:
        address = request.client.host if request.client else ""
        if not hashing.acquire(timeout=3):
            raise HTTPException(429, "Too many people are signing in. Try again.")
        try:
            if limit.is_reached(address):
                raise HTTPException(429, "Too many wrong passwords. Wait a minute.")
            session = accounts.sign_in(credentials.name, credentials.password)
            if session is None:
                limit.note_failure(address)
                raise HTTPException(401, "The name or the password is wrong.")
        finally:
            hashing.release()
        cookie.store(response, session, secure=request.url.scheme == "https")

    @router.delete("/api/session", status_code=204)
    def sign_out(request: Request, response: Response) -> None:
        accounts.sign_out(cookie.token(request) or "")
        cookie.delete(response)

    return router
