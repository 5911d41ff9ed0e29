"""Whatever a release offered, today's code offers too. Running services are in test_mixed_fleet."""

import pytest

from tests.released.source import RELEASES
from tests.released.surface import commands, pinned, python_names, settings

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
