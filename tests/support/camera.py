"""A network camera on loopback, and pictures of a belt."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from boards.images import encode_image

FRAME_WH = (640, 420)


def belt(board=None, left=80, level=70):
    """A plain belt, with a board whose left edge is at `left`, in view or not."""
    width, height = FRAME_WH
    frame = np.full((height, width, 3), level, np.uint8)
    if board is not None:
        start, end = max(left, 0), min(left + board.shape[1], width)
        if start < end:
            frame[30 : 30 + board.shape[0], start:end] = board[:, start - left : end - left]
    return frame


class StreamCamera:
    """Serves its picture as MJPEG. While `stalled`, connections stay open and silent."""

    def __init__(self, picture):
        self.show(picture)
        self.stalled = False
        self._closed = False
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(OSError):
                    self.send_response(200)
                    self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                    self.end_headers()
                    camera._stream(self.wfile)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/video"

    def show(self, picture):
        self._jpeg = encode_image(picture, quality=95)

    def _stream(self, output):
        while not self._closed:
            if not self.stalled:
                jpeg = self._jpeg
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                output.write(head.encode() + jpeg + b"\r\n")
            time.sleep(0.05)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self._server.shutdown()
        self._server.server_close()
