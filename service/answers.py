"""What routes declare as their answers, so that OpenAPI describes every one."""

from typing import Annotated

from fastapi import Response
from pydantic import Field, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

Null = Annotated[None, Field(description="The request has been taken")]


@with_config(extra="allow")
class Answer(TypedDict):
    """A JSON object. A later version may add keys."""


class Accepted(Answer):
    """An empty object: the request has been taken."""


class Health(Answer):
    ok: bool
    problem: str | None


class Jpeg(Response):
    media_type = "image/jpeg"


class Csv(Response):
    media_type = "text/csv"


class Zip(Response):
    media_type = "application/zip"


class ServerSentEvents(Response):
    media_type = "text/event-stream"
