"""The pictures that routes take from the store or the camera, and send to a browser."""

import threading
from pathlib import Path

from fastapi import HTTPException, Response

from agent.board import Board
from agent.capture.camera import CameraSource
from agent.inspection.sources import Sources
from agent.store import Store
from agent.store.products import Product
from boards.errors import DataError
from boards.images import decode_image, encode_image, encoded_size, read_bytes

decoding = threading.Lock()
"""Routes decode one picture at a time, to leave the cores and the memory to inspection."""


def stored_picture(store: Store, board: Board) -> bytes:
    """A board's image file."""
    if board.image is None:
        raise DataError("that board has no stored image")
    return read_bytes(store.images.path(board.image))


def camera_picture(camera: CameraSource | None) -> bytes:
    """What the camera sees now, as a lossless file."""
    frame = camera.live_frame() if camera else None
    if frame is None:
        raise HTTPException(409, "there is no live picture")
    return encode_image(frame.image, ".png")


def camera_of(sources: Sources, product: Product) -> CameraSource | None:
    """The camera that takes this product's, or this view's, pictures."""
    return sources.cameras.get(product.source)


def picture_response(path: Path | None, longest_side: int | None) -> Response:
    """A stored image as a browser needs it: upright, 8-bit, and no larger than asked for."""
    try:
        data = path.read_bytes() if path else b""
    except FileNotFoundError:
        data = b""
    if not (path and data):
        raise HTTPException(404, "no image is stored")
    scale = min(1.0, longest_side / max(encoded_size(data, path.name))) if longest_side else 1.0
    if scale < 1 or path.suffix != ".jpg":
        with decoding:
            data = encode_image(decode_image(data, path.name, scale), quality=95)
    return jpeg_response(data)


def jpeg_response(data: bytes) -> Response:
    """A JPEG that the browser may keep, for a picture that never changes under its address."""
    return Response(
        data, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"}
    )
