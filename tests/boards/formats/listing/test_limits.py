"""Hostile or runaway files get a refusal, and reach nothing outside themselves."""

import os
import stat
import zipfile

import pytest

from boards.errors import DataError
from boards.formats import limits
from tests.support.label_sets import BOARDS, put, put_image, read, table, voc, yolo


@pytest.mark.parametrize(
    "doctype",
    [
        '<!DOCTYPE a [<!ENTITY x SYSTEM "file://{secret}">]>',
        '<!DOCTYPE a [<!ENTITY y "yyyy"><!ENTITY x "&y;&y;&y;&y;">]>',
        '<!DOCTYPE a SYSTEM "file://{secret}">',
    ],
)
def test_xml_entities(tmp_path, doctype):
    secret = put(tmp_path / "secret", "private words")
    put_image(tmp_path / "set/a.jpg")
    body = "<annotation><object><name>&x;</name></object></annotation>"
    put(tmp_path / "set/a.xml", doctype.format(secret=secret) + body)
    with pytest.raises(DataError, match=r"a\.xml, line 1: XML entities are refused") as caught:
        read(tmp_path / "set")
    assert "private words" not in str(caught.value)


@pytest.mark.parametrize("depth", [limits.NESTING + 2, 100_000])
@pytest.mark.parametrize(("name", "ends"), [("a.json", "[]"), ("a.xml", ("<a>", "</a>"))])
def test_nesting(tmp_path, name, ends, depth):
    put(tmp_path / name, ends[0] * depth + ends[1] * depth)
    with pytest.raises(DataError, match="deeper than the limit of 200 levels"):
        read(tmp_path)


def test_file_size(tmp_path):
    os.truncate(put(tmp_path / "a.json", "{"), limits.LABEL_FILE_BYTES + 1)
    with pytest.raises(DataError, match="over the limit of 256,000,000"):
        read(tmp_path)


def test_pixels(tmp_path, monkeypatch):
    voc(tmp_path)
    monkeypatch.setattr("boards.images.MAX_PIXELS", 19_999)
    with pytest.raises(DataError, match="200x100 is over the limit of 19,999 pixels"):
        read(tmp_path)


def test_folder_depth(tmp_path):
    tmp_path.joinpath(*"a" * (limits.FOLDER_DEPTH + 1)).mkdir(parents=True)
    with pytest.raises(DataError, match="limit of 32 folders"):
        read(tmp_path)


def test_links_in_circles_and_pipes(tmp_path):
    yolo(tmp_path)
    (tmp_path / "images/again").symlink_to(tmp_path)
    (tmp_path / "images/gone.jpg").symlink_to(tmp_path / "nothing")
    os.mkfifo(tmp_path / "pipe.json")
    assert read(tmp_path) == (BOARDS, f"{tmp_path}/images/gone.jpg: the link points at nothing")


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "name", ["../a.txt", "x/../../a.txt", "..\\a.txt", "C:\\a.txt", "{}/a.txt"]
)
def test_zip_paths_that_lead_outside(tmp_path, name):
    with pytest.raises(DataError, match="points outside"):
        read(zipped(tmp_path / "set.zip", [(name.format(tmp_path), "")]))
    assert not (tmp_path / "a.txt").exists()


def test_zip_links(tmp_path):
    link = zipfile.ZipInfo("a.jpg")
    link.external_attr = stat.S_IFLNK << 16
    with pytest.raises(DataError, match="is a link"):
        read(zipped(tmp_path / "set.zip", [(link, str(tmp_path))]))


def test_only_a_folders_labels_may_name_images_elsewhere(tmp_path):
    outside = put_image(tmp_path / "elsewhere/a.jpg")
    text = f"image,class,xmin,ymin,xmax,ymax\n{outside},short,1,2,30,40"
    assert read(put(tmp_path / "set/boxes.csv", text)) == ({"a": [("short", (1, 2, 30, 40))]}, "")
    with pytest.raises(DataError, match=r"set\.zip/boxes\.csv, line 2: its image .* not found"):
        read(zipped(tmp_path / "set.zip", [("boxes.csv", text)]))


@pytest.mark.parametrize(
    ("limit", "message"),
    [("ZIP_BYTES", "limit of 1,000;"), ("ZIP_RATIO_FROM_BYTES", "200 times its size")],
)
def test_zip_bombs(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(DataError, match=f"unpacks to 1,000,000 bytes.*{message}"):
        read(zipped(tmp_path / "set.zip", [("a.txt", "0" * 1_000_000)]))


def test_a_zip_cut_short(tmp_path):
    path = zipped(tmp_path / "set.zip", [("a.txt", "0")])
    with pytest.raises(DataError, match="the zip is damaged"):
        read(put(path, path.read_bytes()[:-30]))


def test_a_zip_from_windows(tmp_path):
    table(tmp_path / "set")
    files = (tmp_path / "set").rglob("*.*")
    members = [(str(f.relative_to(tmp_path)).replace("/", "\\"), f.read_bytes()) for f in files]
    assert read(zipped(tmp_path / "SET.ZIP", members)) == (BOARDS, "")
