"""A network cable on loopback, which can be cut and healed."""

import socket
import threading
from contextlib import suppress
from typing import Self


class Relay:
    """Passes TCP on to `target_port`. While cut, it drops all bytes and tells neither end.

    With `resets`, a cut closes the connections at once instead, as a firewall may.
    """

    def __init__(self, target_port: int, resets: bool = False) -> None:
        self._target_port, self._resets = target_port, resets
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._open: set[socket.socket] = set()
        self._is_cut = False

    def cut(self) -> None:
        self._is_cut = True
        if self._resets:
            self._close_all()

    def heal(self) -> None:
        """Connections that have lost bytes cannot go on, so they end."""
        self._close_all()
        self._is_cut = False

    def _close_all(self) -> None:
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                try:
                    far = socket.create_connection(("127.0.0.1", self._target_port))
                except OSError:
                    near.close()
                    continue
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._open.add(ends[0])
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not self._is_cut:
                    target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        self._open.discard(source)
        source.close()

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._close_all()
