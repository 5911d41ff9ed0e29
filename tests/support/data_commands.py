"""The command line in this process, which is quick enough to call many times."""

import json
import sys

import pytest

from fedaoi.cli import main


class Command:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments, code=0):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
            patch.setattr(sys, "argv", ["fedaoi", *map(str, arguments)])
            main()
        output = self._capsys.readouterr()
        assert stop.value.code == code, output.err
        return output

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").out)
