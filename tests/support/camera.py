"""A network camera on loopback, and pictures of a belt."""

import itertools
import struct
import threading
import time
from collections import deque
from contextlib import suppress
from http.client import parse_headers
from http.server import ThreadingHTTPServer
from socketserver import StreamRequestHandler

import numpy as np

from boards.images import encode_image, encoded_size

FRAME_WH = (640, 416)
_QUALITY = 95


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
    """Serves its picture as MJPEG, with a flicker for a sensor's noise unless it is `frozen`.

    While `stalled`, connections stay open and silent. While `buffering` they do too, and then the
    frames of that time are sent, at twice their pace.
    """

    def __init__(self, picture, scheme="http"):
        self.show(picture)
        self.stalled = self.buffering = self.frozen = self.closed = False
        self.buffered = 0
        handler = {"http": _HttpHandler, "rtsp": _RtspHandler}[scheme]
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._server.camera = self
        self.url = f"{scheme}://127.0.0.1:{self._server.server_port}/video"

    def show(self, picture):
        self._jpegs = [encode_image(one, quality=_QUALITY) for one in (picture, picture | 1)]

    def frames(self):
        """Each with its time since the first."""
        flicker, queue, began = itertools.cycle((0, 1)), deque(), time.monotonic()
        while not self.closed:
            if not self.stalled:
                jpeg = self._jpegs[0 if self.frozen else next(flicker)]
                queue.append((jpeg, time.monotonic() - began))
            self.buffered = len(queue)
            for _ in range(0 if self.buffering else min(2, len(queue))):
                yield queue.popleft()
            time.sleep(0.05)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed = True
        self._server.shutdown()
        self._server.server_close()


class _HttpHandler(StreamRequestHandler):
    def handle(self):
        kind = "multipart/x-mixed-replace; boundary=frame"
        with suppress(OSError):
            self.rfile.readline()
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode())
            for jpeg, _ in self.server.camera.frames():
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                self.wfile.write(head.encode() + jpeg + b"\r\n")


class _RtspHandler(StreamRequestHandler):
    """Just enough RTSP for one JPEG track over TCP (RFC 2326 and RFC 2435)."""

    def handle(self):
        with suppress(OSError):
            while (request := self.rfile.readline()) and self._answer(request.split()[0]):
                pass
            numbers = itertools.count()
            for jpeg, seconds in self.server.camera.frames():
                self.wfile.write(b"".join(_rtp_packets(jpeg, int(90_000 * seconds), numbers)))

    def _answer(self, method):
        sequence = parse_headers(self.rfile)["CSeq"]
        track = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 26\r\na=control:track\r\n"
        body = track if method == b"DESCRIBE" else ""
        self.wfile.write(
            f"RTSP/1.0 200 OK\r\nCSeq: {sequence}\r\nSession: 1\r\n"
            "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        return method != b"PLAY"


def _rtp_packets(jpeg, clock, numbers, size=8000):
    scan = jpeg[jpeg.index(b"\xff\xda") + 14 : -2]
    blocks_wh = [side // 8 for side in encoded_size(jpeg, "frame")]
    for offset in range(0, len(scan), size):
        last = offset + size >= len(scan)
        packet = struct.pack(">BBHII", 0x80, 26 | last << 7, next(numbers) % 65536, clock, 1)
        packet += (
            struct.pack(">I4B", offset, 1, _QUALITY, *blocks_wh) + scan[offset : offset + size]
        )
        yield struct.pack(">cBH", b"$", 0, len(packet)) + packet
