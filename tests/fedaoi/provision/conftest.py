import pytest

from tests.support.data_commands import Command
from tests.support.provisioned import provisioned


@pytest.fixture
def fleet(tmp_path, capsys):
    # The space is on purpose: it must survive in Mosquitto's config.
    with provisioned(Command(capsys), tmp_path / "our fleet") as made:
        yield made
