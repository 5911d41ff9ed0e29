import io

import numpy as np
import pytest
from PIL import Image

from boards import images
from boards.errors import DataError
from boards.images import blank_reason, decode_image, encode_image, image_size, read_image
from tests.support.boards import board

RGB = np.zeros((64, 96, 3), np.uint8)
RGB[:32, :48] = (200, 40, 20)
RGB[32:, 48:] = (20, 40, 200)
GREY = RGB[..., 0]


def saved(picture, kind, **options):
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def assert_close(image, rgb):
    assert image.dtype == np.uint8
    assert image.shape == rgb.shape
    assert np.abs(image[..., ::-1].astype(int) - rgb).mean() < 3


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        *[("RGB", kind) for kind in ("JPEG", "PNG", "BMP", "TIFF")],
        ("RGBA", "PNG"),
        ("P", "PNG"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
    ],
)
def test_colour_files_come_out_as_bgr(mode, kind):
    picture = Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert_close(decode_image(saved(picture, kind), "x"), RGB)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (GREY, "JPEG"),
        (GREY.astype(np.uint16) * 257, "PNG"),
        (GREY.astype(np.uint16) * 257, "TIFF"),
        (GREY.astype(np.uint16) * 16, "PNG"),
    ],
)
def test_grey_of_any_depth_keeps_its_levels(values, kind):
    assert_close(decode_image(saved(Image.fromarray(values), kind), "x"), np.dstack([GREY] * 3))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation_is_applied(tmp_path, kind, orientation, turns):
    (exif := Image.Exif())[274] = orientation
    (path := tmp_path / "плата 1").write_bytes(saved(Image.fromarray(RGB), kind, exif=exif))
    upright = np.rot90(RGB, turns)
    assert_close(read_image(path), upright)
    assert image_size(path) == upright.shape[1::-1]
    assert_close(read_image(path, 0.5), upright[::2, ::2])


@pytest.mark.parametrize("scale", [0.125, 0.35, 0.5, 1, 1.5])
def test_scaling_gives_the_same_size_for_every_format(scale):
    for suffix in (".jpg", ".png"):
        image = decode_image(encode_image(board()[0][:477, :635], suffix), "x", scale)
        assert image.shape[:2] == (round(477 * scale), round(635 * scale))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif"])
@pytest.mark.parametrize("kept", [0.001, 0.5, 0.97])
def test_truncated_files_are_refused(suffix, kept):
    data = encode_image(board()[0], suffix)
    with pytest.raises(DataError, match=r"cut\.file: .*(truncated|not a whole)"):
        decode_image(data[: int(len(data) * kept)], "cut.file")


def test_a_half_copied_jpeg_in_a_preallocated_file_is_refused():
    data = encode_image(board()[0])
    with pytest.raises(DataError, match="truncated"):
        decode_image(data[: len(data) // 2].ljust(len(data), b"\0"), "x")


def test_missing_empty_foreign_and_oversized_files_name_their_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    files = {"empty": b"", "not a whole": b"<html>", "over the limit": encode_image(RGB)}
    for cause, data in files.items():
        (path := tmp_path / "a.jpg").write_bytes(data)
        with pytest.raises(DataError, match=rf"a\.jpg: .*{cause}"):
            read_image(path)
    with pytest.raises(DataError, match="No such file"):
        read_image(tmp_path / "gone.jpg")


@pytest.mark.parametrize(("level", "cause"), [(8, "dark"), (120, "no board"), (250, "white")])
def test_noisy_vignetted_blank_frames_are_recognised(level, cause):
    vignette = 1 - 0.15 * np.linspace(-1, 1, 640)[:, None] ** 2
    frame = level * vignette + np.random.default_rng(0).normal(0, 4, (480, 640, 3))
    assert cause in blank_reason(frame.clip(0, 255).astype(np.uint8))


def test_a_dim_board_is_not_blank():
    assert blank_reason(board()[0] // 3) is None
