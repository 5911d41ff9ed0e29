import pytest

from tests.support.data_commands import Command
from tests.support.studies import write_boards


@pytest.fixture(scope="session")
def boards(tmp_path_factory):
    return write_boards(tmp_path_factory.mktemp("boards"))


@pytest.fixture
def fedaoi(capsys):
    return Command(capsys)
