"""Routes that ask for an inspection, and answer with its verdict."""

import asyncio
import threading
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool

from agent.capture.source import Capture
from agent.web.dependencies import CameraDep, ConfigDep, PipelineDep, ProductsDep
from agent.web.parameters import IMAGE_BODY, MAX_IMAGE_BYTES

router = APIRouter(tags=["inspection"])

Text = Annotated[str, Query(max_length=200)]

MAX_UPLOADS = 4
_uploads = threading.BoundedSemaphore(MAX_UPLOADS)
_UPLOAD_SECONDS = 60


@router.post("/inspect", max_body_size=MAX_IMAGE_BYTES, openapi_extra=IMAGE_BODY)
async def inspect_upload(
    config: ConfigDep,
    products: ProductsDep,
    pipeline: PipelineDep,
    request: Request,
    name: Text = "upload",
    serial: Text = "",
    product: Text = "",
) -> dict[str, Any]:
    """Inspect the image file in the body. A 503 means that it was not taken: send it again."""
    if product:
        products.get(product)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the image itself as the body, as curl --data-binary does")
    if not _uploads.acquire(blocking=False):
        raise HTTPException(503, "too many uploads are waiting", {"Retry-After": "1"})
    try:
        data = await asyncio.wait_for(request.body(), _UPLOAD_SECONDS)
        if product:
            await run_in_threadpool(products.preload, product)
        on_line = config.source.kind == "upload"
        capture = Capture(name, data=data, serial=serial, product=product, on_line=on_line)
        pipeline.submit(capture)
        return (await asyncio.wrap_future(capture.result)).to_json()
    except TimeoutError:
        raise HTTPException(408, "the image took too long to arrive") from None
    finally:
        _uploads.release()


@router.post("/trigger")
async def trigger(camera: CameraDep, serial: Text = "") -> dict[str, Any]:
    """Inspect what the camera sees now."""
    if not (camera and camera.takes_requests):
        raise HTTPException(409, 'this needs a camera with source.trigger = "request"')
    return (await asyncio.wrap_future(camera.request(serial))).to_json()
