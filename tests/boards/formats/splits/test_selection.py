from pathlib import Path

import pytest

from boards.errors import DataError
from tests.support.label_sets import (
    BOARDS,
    put,
    read,
    voc,
    yolo,
)


@pytest.mark.parametrize(
    "text", ["a\nbö 1", "\ufeffA.JPG\r\n\r\nC:\\old\\bö 1.jpg\r\n", "a 1\nbö 1"]
)
def test_a_split_file(tmp_path, text):
    voc(tmp_path / "set")
    boards, problems = read(tmp_path / "set", split=put(tmp_path / "split.txt", text))
    assert (list(boards), problems) == (["a", "bö 1"], "")


def test_splits_that_do_not_fit(tmp_path):
    yolo(root := tmp_path / "set")
    assert read(root, split=Path("train")) == (BOARDS, "")
    assert "line 2: 'z' names no" in read(root, split=put(tmp_path / "list.txt", "a\nz"))[1]
    with pytest.raises(DataError, match="no line names a labelled image"):
        read(root, split=put(tmp_path / "list.txt", "z"))
    with pytest.raises(DataError, match="own splits are train"):
        read(root, split=Path("val"))
