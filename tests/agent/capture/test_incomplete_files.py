"""Files in a watched folder that their writer has not finished."""

import os
import time

import numpy as np
import pytest
from PIL import Image as Pillow

from boards.images import encode_image
from tests.support.station import (
    board_file,
    board_image,
)
from tests.support.watched_folder import Watcher


def test_a_file_waits_until_it_is_whole(tmp_path, inbox):
    watcher, data = Watcher(tmp_path, give_up_seconds=600), board_file()
    for part in (b"", data[:2000], data[:2000] + bytes(len(data) - 2000)):
        (inbox / "a.jpg").write_bytes(part)
        assert watcher.poll() == []
    (inbox / "a.jpg").write_bytes(data)
    os.utime(inbox / "a.jpg", (5, 5))
    assert watcher.poll() == ["a.jpg"]
    assert watcher.captures[0].data == data


def test_a_file_waits_until_it_has_settled(tmp_path, inbox):
    (inbox / "a.jpg").write_bytes(board_file())
    assert Watcher(tmp_path, settle_seconds=600).poll() == []


@pytest.mark.parametrize("suffix", [".bmp", ".tif"])
@pytest.mark.parametrize("written", [0.5, 0.98])
def test_a_file_that_has_its_size_before_its_pixels_waits(tmp_path, inbox, suffix, written):
    watcher, path = Watcher(tmp_path, delete_inspected=True), inbox / f"a{suffix}"
    Pillow.fromarray(board_image()).save(whole := tmp_path / f"whole{suffix}")
    data = whole.read_bytes()
    watcher.poll()
    with path.open("wb", buffering=0) as file:
        file.truncate(len(data))
        file.write(data[: int(written * len(data))])
        assert (watcher.poll(), path.exists()) == ([], True)
        file.write(data[file.tell() :])
    os.utime(path, (time.time() + 1,) * 2)
    assert (watcher.signalled(), path.exists()) == ([path.name], False)
    assert watcher.captures[0].data == data


@pytest.mark.parametrize("restarts", [False, True])
def test_a_file_that_is_half_written_over_in_place_waits(tmp_path, inbox, restarts):
    watcher, path = Watcher(tmp_path), inbox / "latest.bmp"
    old, new = (encode_image(with_noise(seed), ".bmp") for seed in (1, 2))
    path.write_bytes(old)
    watcher.poll()
    if restarts:
        watcher = Watcher(tmp_path)
        watcher.poll()
    with path.open("r+b", buffering=0) as file:
        file.write(new[: len(new) // 2])
        os.utime(path, (time.time() + 1,) * 2)
        assert watcher.poll() == []
        file.write(new[file.tell() :])
    os.utime(path, (time.time() + 2,) * 2)
    assert (watcher.signalled(), watcher.captures[0].data) == (["latest.bmp"], new)


def with_noise(seed):
    """A sensor's picture, with a band of glare that is the same in all of them."""
    picture = board_image() ^ np.random.default_rng(seed).integers(0, 2, (360, 480, 3), np.uint8)
    picture[:20] = 255
    return picture


def test_writers_that_broke_off_do_not_make_zeros_usual(tmp_path, inbox):
    watcher, data = Watcher(tmp_path, give_up_seconds=0), board_file(suffix=".bmp")
    watcher.poll()
    for tenths in (2, 7, 9):
        part = data[: len(data) * tenths // 10]
        (inbox / f"{tenths}.bmp").write_bytes(part.ljust(len(data), b"\0"))
        assert (watcher.signalled(), len(watcher.captures)) == ([], 1)


def test_a_writer_that_resumes_too_late_answers_for_no_later_board(tmp_path, inbox):
    watcher, data = Watcher(tmp_path, give_up_seconds=0), board_file()
    watcher.poll()
    (inbox / "a.jpg").write_bytes(data[:3000])
    assert watcher.poll() == ["a.jpg"]
    (inbox / "a.jpg").write_bytes(data)
    assert (watcher.signalled(), len(watcher.captures)) == ([], 1)


def test_a_black_border_is_doubted_only_until_it_has_proved_usual(tmp_path, inbox):
    watcher, bordered = Watcher(tmp_path, give_up_seconds=0), board_image().copy()
    bordered[:20] = 0
    watcher.poll()
    signalled = []
    for number in range(4):
        (inbox / f"{number}.bmp").write_bytes(encode_image(bordered, ".bmp"))
        signalled += watcher.signalled()
    assert signalled == ["2.bmp", "3.bmp"]
