"""Routes that ask for an inspection, and answer with its verdict."""

import asyncio
import threading
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from agent.capture.serials import tidy
from agent.capture.source import Capture, Trigger, TriggerContext
from agent.web.common.dependencies import ConfigDep, PipelineDep, ProductsDep, SourcesDep
from agent.web.common.parameters import IMAGE_BODY, MAX_IMAGE_BYTES, Text
from agent.web.line.answers import Inspected

router = APIRouter(tags=["inspection"])

MAX_UPLOADS = 4
_uploads = threading.BoundedSemaphore(MAX_UPLOADS)
_UPLOAD_SECONDS = 60


@router.post(
    "/inspect", max_body_size=MAX_IMAGE_BYTES, openapi_extra=IMAGE_BODY, response_model=Inspected
)
async def inspect_upload(
    config: ConfigDep,
    products: ProductsDep,
    pipeline: PipelineDep,
    request: Request,
    name: Text = "upload",
    serial: Text = "",
    product: Text = "",
    view: Text = "",
    lot: Text = "",
) -> dict[str, Any]:
    """Inspect the image file in the body. A 503 means that it was not taken: send it again."""
    if product:
        products.named(product)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the image itself as the body, as curl --data-binary does")
    if not _uploads.acquire(blocking=False):
        raise HTTPException(503, "too many uploads are waiting", {"Retry-After": "1"})
    try:
        data = await asyncio.wait_for(request.body(), _UPLOAD_SECONDS)
        if product:
            await run_in_threadpool(products.preload, product)
        on_line = config.source.kind == "upload"
        trigger = Trigger(serial, TriggerContext(product, view, tidy(lot)), on_line=on_line)
        capture = Capture(name, data, trigger=trigger)
        pipeline.submit(capture)
        return await _verdict(capture)
    except TimeoutError:
        raise HTTPException(408, "the image took too long to arrive") from None
    finally:
        _uploads.release()


@router.post("/trigger", response_model=Inspected)
async def trigger(
    sources: SourcesDep, serial: Text = "", product: Text = "", view: Text = "", lot: Text = ""
) -> dict[str, Any]:
    """Inspect what the cameras see now."""
    if not sources.takes_requests:
        raise HTTPException(409, 'this needs a camera with source.trigger = "request"')
    context = TriggerContext(product, view, tidy(lot))
    return await _verdict(sources.request(Trigger(serial, context)))


async def _verdict(capture: Capture) -> dict[str, Any]:
    """For a panel, that of its worst board, with all of them as `boards`."""
    verdict = (await asyncio.wrap_future(capture.progress.result)).to_json()
    boards = [one.to_json() for one in capture.progress.boards]
    return verdict | ({"boards": boards} if boards else {})
