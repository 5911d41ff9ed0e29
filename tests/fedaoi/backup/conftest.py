import pytest

from tests.support.data_commands import Command


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setattr("os.nice", lambda _: 0)  # it would slow every later test
    return Command(capsys)
