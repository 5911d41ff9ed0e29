"""`fedaoi teach`, and the folders and files that --golden takes."""

import json

import pytest

from boards.errors import DataError
from boards.good_folder import read_good_folder
from boards.images import encode_image, read_image
from tests.support.assemblies import CHIP, FRAME_WH, on_belt
from tests.support.data_commands import Command


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, quality=95))
    return path


@pytest.fixture
def product(tmp_path, backbone):
    for seed in range(9):
        write(tmp_path / f"product/OK/{seed}.jpg", on_belt(seed, without=[CHIP] * (seed == 0)))
    write(tmp_path / "product/NG/1.jpg", on_belt(11, without=[CHIP]))
    return tmp_path / "product"


def test_a_reference_is_written_drawn_and_taken_by_golden(product, tmp_path, capsys):
    fedaoi = Command(capsys).run
    out, drawings = tmp_path / "new" / "mk2.reference", tmp_path / "drawings"
    taught = fedaoi("teach", product, "--out", out, "--save", drawings)
    assert f"{product / 'NG'}/ is left out" in taught.err
    assert "0.jpg is left out of the good boards: it is unlike the other" in taught.err
    assert {
        path.name: read_image(path).shape[1::-1] for path in drawings.iterdir()
    } == dict.fromkeys(("outline.jpg", "variation.jpg", "unusual-1-0.jpg"), FRAME_WH)
    boards = write(tmp_path / "good.jpg", on_belt(20)), product / "NG" / "1.jpg"
    result = fedaoi("inspect", *boards, "--golden", out, "--false-rejects", "2%", "--json", code=1)
    rows = list(map(json.loads, result.out.splitlines()))
    assert [row["verdict"] for row in rows] == ["pass", "fail"]
    assert rows[0]["reference"] in taught.err and "Taught" not in result.err

    again = fedaoi("teach", product, "--out", out, "--confirm", product / "OK" / "0.jpg")
    assert "from 9 good boards" in again.err


def test_teaching_replaces_no_other_file_and_confirms_no_stranger(product, tmp_path, capsys):
    fedaoi = Command(capsys).run
    picture = product / "OK" / "1.jpg"
    before = picture.read_bytes()
    for arguments, cause in [
        (("--out", picture), "is no reference"),
        (("--out", tmp_path / "x", "--confirm", product / "NG" / "1.jpg"), "not among the good"),
        (("--out", tmp_path / "x", "--save", product / "drawn"), "would be taught next time"),
    ]:
        assert cause in fedaoi("teach", product, *arguments, code=2).err
    assert picture.read_bytes() == before and not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("files", "taught"),
    [
        (["a.jpg", "NG/b.jpg", "not ok/c.jpg"], ["a.jpg"]),
        (["lot 1/a.jpg", "lot 2/b.jpg", "lot 2/Rejects/c.jpg"], ["lot 1/a.jpg", "lot 2/b.jpg"]),
        (["good/monday/a.jpg", "missing_chip/b.jpg"], ["good/monday/a.jpg"]),
    ],
)
def test_folders_of_defective_boards_are_not_taught(tmp_path, files, taught):
    folder = tmp_path / "product"
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    assert read_good_folder(folder).pictures == [folder / name for name in taught]


def test_a_folder_that_is_itself_called_ng_is_refused(product):
    with pytest.raises(DataError, match="by its name it holds defective boards"):
        read_good_folder(product / "NG")
