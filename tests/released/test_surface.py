"""Whatever a release offered, today's code offers too. Running services are in test_mixed_fleet."""

import pytest

from tests.released.source import RELEASES
from tests.released.surface import commands, pinned, plc, python_names, settings

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@every_release
def test_every_command_argument_and_flag_is_kept(release):
    assert list(commands.broken(pinned(release, "commands"))) == []


@every_release
def test_every_config_key_keeps_its_default_and_its_values(release):
    assert list(settings.broken(pinned(release, "settings"))) == []


@every_release
def test_every_python_name_keeps_its_signature_fields_and_methods(release):
    assert list(python_names.broken(pinned(release, "python_names"))) == []


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda path: path.name)
def test_every_register_keeps_its_address_and_every_node_its_type(release):
    """The first release had no OPC UA, and test_mixed_fleet reads all of its registers."""
    assert list(plc.broken(pinned(release, "plc"))) == []
