"""Stored images as a browser needs them: upright, 8-bit, and no larger than asked for."""

import threading
from pathlib import Path

from fastapi import HTTPException, Response

from boards.images import decode_image, encode_image, encoded_size

_converting = threading.Lock()  # one at a time, whatever the number of pages: boards come first


def picture_response(path: Path | None, longest_side: int | None) -> Response:
    try:
        data = path.read_bytes() if path else b""
    except FileNotFoundError:
        data = b""
    if not (path and data):
        raise HTTPException(404, "no image is stored")
    scale = min(1.0, longest_side / max(encoded_size(data, path.name))) if longest_side else 1.0
    if scale < 1 or path.suffix != ".jpg":
        with _converting:
            data = encode_image(decode_image(data, path.name, scale), quality=95)
    return Response(
        data, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"}
    )
