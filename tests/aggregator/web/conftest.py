from contextlib import ExitStack

import httpx
import pytest

from aggregator.web.app import serving
from rig.deployment import to_toml
from tests.support.data_commands import Command


class Served:
    """The federation's aggregator with its pages, and the command line pointed at it."""

    def __init__(self, federation, command, stack):
        self._federation, self._command, self.stack = federation, command, stack
        self.config = federation.deployment.folder / "aggregator.toml"
        self.config.write_text(to_toml(federation.deployment.aggregator_settings()))

    def start(self, **settings):
        self.url = self.stack.enter_context(serving(self._federation.start_aggregator(**settings)))
        self.http = self.stack.enter_context(
            httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        )

    def run(self, *arguments, code=0):
        output = self._command.run(*arguments, "--config", self.config, code=code)
        return output.err if code else output.out


@pytest.fixture
def served(federation, capsys):
    with ExitStack() as stack:
        yield Served(federation, Command(capsys), stack)
