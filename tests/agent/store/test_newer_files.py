"""A file of a newer format is named as such, and not taken for damage."""

import pytest

from agent.store.label_copies import LabelCopies
from agent.store.placements import add_placements, stored_placements
from boards.errors import DataError
from service.errors import ServiceError

NEWER = '{"format_version": 99}'


def test_a_newer_copy_of_a_label_is_not_left_out(tmp_path):
    (tmp_path / "copy.json").write_text(NEWER)
    with pytest.raises(ServiceError, match="a newer fedaoi"):
        LabelCopies(tmp_path).read("copy.json")


def test_newer_placements_are_not_called_damaged(tmp_path):
    name = add_placements(tmp_path, [])
    (tmp_path / "placements" / name).write_text(NEWER)
    with pytest.raises(DataError, match="a newer fedaoi"):
        stored_placements(tmp_path, name)
