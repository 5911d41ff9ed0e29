"""Whatever a release offered, today's code offers too. Running services have their own file."""

import pytest

from tests.released.releases import RELEASES
from tests.released.surface import commands, pinned, plc, settings

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@every_release
def test_every_command_argument_and_flag_is_kept(release):
    assert list(commands.broken(pinned(release, "commands"))) == []


@every_release
def test_every_config_key_keeps_its_default_and_its_values(release):
    assert list(settings.broken(pinned(release, "settings"))) == []


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_every_register_keeps_its_address_and_every_node_its_type(release):
    """The first release had no OPC UA, and test_running_surface reads all of its registers."""
    assert list(plc.broken(pinned(release, "plc"))) == []
