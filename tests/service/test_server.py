import errno
import os
import socket

import pytest

from service.errors import ServiceError
from service.server import listen


def test_only_a_unit_waits_for_an_address_that_comes_up_late(monkeypatch):
    create_server, tries = socket.create_server, []

    def late(address, family):
        tries.append(address)
        if len(tries) < 3:
            raise OSError(errno.EADDRNOTAVAIL, "Cannot assign requested address")
        return create_server(address, family=family)

    monkeypatch.setattr(socket, "create_server", late)
    with pytest.raises(ServiceError, match=r"web\.host is not an address of this machine"):
        listen("127.0.0.1", 0, "web")
    monkeypatch.setenv("SYSTEMD_EXEC_PID", str(os.getpid()))
    with listen("127.0.0.1", 0, "web") as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
    assert len(tries) == 3
