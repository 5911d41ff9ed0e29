import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from boards import images
from boards.errors import DataError
from boards.images import decode_image, encode_image, image_size, read_image
from boards.picture_formats import SUFFIXES
from tests.support.boards import board

RGB = np.zeros((64, 96, 3), np.uint8)
RGB[:32, :48] = (200, 40, 20)
RGB[32:, 64:] = (20, 40, 200)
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
        *[("RGB", kind) for kind in SUFFIXES],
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
        (GREY.astype(np.uint16) * 16, "PPM"),
        (GREY.astype(np.uint16) * 257, "JPEG2000"),
    ],
)
def test_grey_of_any_depth_keeps_its_levels(values, kind):
    assert_close(decode_image(saved(Image.fromarray(values), kind), "x"), np.dstack([GREY] * 3))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(tmp_path, kind, orientation):
    (exif := Image.Exif())[274] = orientation
    (path := tmp_path / "плата 1").write_bytes(saved(Image.fromarray(RGB), kind, exif=exif))
    mirrored = orientation in (2, 4, 5, 7)
    upright = np.rot90(
        RGB[:, ::-1] if mirrored else RGB, [0, 0, 2, 2, 1, -1, -1, 1][orientation - 1]
    )
    assert_close(read_image(path), upright)
    assert image_size(path) == upright.shape[1::-1]
    assert_close(read_image(path, 0.5), upright[::2, ::2])


@pytest.mark.parametrize("scale", [0.125, 0.35, 0.5, 1, 1.5])
def test_scaling_gives_the_same_size_for_every_format(scale):
    for suffix in (".jpg", ".png"):
        image = decode_image(encode_image(board()[0][:477, :635], suffix), "x", scale)
        assert image.shape[:2] == (round(477 * scale), round(635 * scale))


@pytest.mark.parametrize("kind", SUFFIXES)
def test_truncated_files_are_refused(kind):
    data = saved(Image.fromarray(board()[0]), kind)
    for kept in (0.001, 0.5, 0.97):
        with pytest.raises(DataError, match=r"cut\.file: .*(truncated|not a whole)"):
            decode_image(data[: int(len(data) * kept)], "cut.file")


JPEG = encode_image(board()[0])
HALF = len(JPEG) // 2


def with_padding(data):
    """As some cameras write it."""
    return data.replace(b"\xff\xda", b"\0\0\xff\xda", 1)


@pytest.mark.parametrize(
    "data",
    [
        JPEG[:HALF].ljust(len(JPEG), b"\0"),
        JPEG[:HALF] + b"\xff\xd9",
        JPEG[:HALF] + JPEG[HALF + 1400 :],
        with_padding(JPEG[:HALF] + b"\xff\xd9"),
    ],
    ids=["preallocated", "closed early", "lost packet", "padded and closed early"],
)
def test_a_jpeg_with_a_part_lost_is_refused(data):
    with pytest.raises(DataError, match="truncated or damaged"):
        decode_image(data, "x")


def test_a_cameras_padding_is_no_damage():
    assert np.array_equal(decode_image(with_padding(JPEG) + b"end", "x"), decode_image(JPEG, "x"))


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
@pytest.mark.parametrize("gain", [16, 257])
def test_deep_colour_keeps_its_levels(suffix, gain):
    assert_close(
        decode_image(encode_image(RGB[..., ::-1].astype(np.uint16) * gain, suffix), "x"), RGB
    )


def test_a_tiff_may_hold_a_preview_but_no_second_board():
    page = Image.fromarray(RGB)
    assert_close(
        decode_image(saved(page, "TIFF", append_images=[page.reduce(4)], save_all=True), "x"), RGB
    )
    with pytest.raises(DataError, match="several pages"):
        decode_image(saved(page, "TIFF", append_images=[page], save_all=True), "x")


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG"])
def test_an_animation_is_not_judged_by_its_first_frame(kind):
    first, second = Image.fromarray(RGB), Image.fromarray(255 - RGB)
    with pytest.raises(DataError, match="several pages or frames"):
        decode_image(saved(first, kind, append_images=[second], save_all=True), "x")


def test_a_pgm_that_states_its_depth_is_not_stretched():
    data = b"P5 96 64 4095\n" + (GREY // 4 * np.uint16(16) + 1).astype(">u2").tobytes()
    assert_close(decode_image(data, "x"), np.dstack([GREY // 4] * 3))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("upload", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "in the HEIC format"),
        ("a.jxr", b"II\xbc\x01", "in the JPEG XR format"),
        ("a.NEF", saved(Image.fromarray(RGB), "TIFF"), "in the camera raw format"),
        ("a.jpg", b"%PDF-1.7", "not a picture, but application/pdf"),
    ],
    ids=["heic", "jxr", "raw", "pdf"],
)
def test_a_format_that_is_not_read_is_named(name, data, cause):
    with pytest.raises(DataError, match=cause):
        decode_image(data, name)


def test_missing_empty_foreign_and_oversized_files_name_their_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    files = {"empty": b"", "not a whole": b"<html>", "over the limit": encode_image(RGB)}
    for cause, data in files.items():
        (path := tmp_path / "a.jpg").write_bytes(data)
        with pytest.raises(DataError, match=rf"a\.jpg: .*{cause}"):
            read_image(path)
    with pytest.raises(DataError, match="No such file"):
        read_image(tmp_path / "gone.jpg")


def twelve_bit():
    return np.tile(np.linspace(0, 4095, 300).astype(np.uint16), (200, 1))


@pytest.mark.parametrize(
    ("values", "hot", "suffix"),
    [(twelve_bit(), 65535, ".png"), (twelve_bit().astype("f") / 4095, 70.0, ".tif")],
)
def test_a_hot_pixel_does_not_set_the_depth(values, hot, suffix):
    spotted = values.copy()
    spotted[0, 0] = hot
    plain, with_spot = (decode_image(encode_image(one, suffix), "x") for one in (values, spotted))
    assert (plain[1:] == with_spot[1:]).all() and plain[5, 150, 0] == 128


def test_a_depth_that_the_file_or_the_caller_states_keeps_a_dim_picture_dim():
    dim, png, tiff, chunks = twelve_bit() // 5, io.BytesIO(), io.BytesIO(), PngInfo()
    chunks.add(b"sBIT", bytes([12]))
    Image.fromarray(dim).save(png, "PNG", pnginfo=chunks)
    Image.fromarray(dim).save(tiff, "TIFF", tiffinfo={281: 4095})
    assert [decode_image(file.getvalue(), "x").max() for file in (png, tiff)] == [51, 51]
    assert decode_image(encode_image(dim, ".png"), "x", bit_depth=12).max() == 51
    Image.fromarray(dim << 4).save(png := io.BytesIO(), "PNG", pnginfo=chunks)
    assert decode_image(png.getvalue(), "x").max() == 51


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "P", "1", "I;16"])
def test_a_large_png_is_read_as_a_small_one_is(monkeypatch, mode):
    noise = np.random.default_rng(0).integers(0, 256, (150, 40, 3), np.uint8)
    picture = (
        Image.fromarray(twelve_bit()) if mode == "I;16" else Image.fromarray(noise).convert(mode)
    )
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.save(file := io.BytesIO(), "PNG", exif=exif)
    small = decode_image(file.getvalue(), "x")
    monkeypatch.setattr("boards.images._LARGE_PIXELS", 0)
    assert np.array_equal(decode_image(file.getvalue(), "x"), small)
    with pytest.raises(DataError, match="truncated"):
        decode_image(file.getvalue()[:-60], "x")


def test_a_large_png_takes_little_more_than_its_pixels(tmp_path):
    (path := tmp_path / "large.png").write_bytes(
        encode_image(np.zeros((5000, 6000, 3), np.uint8), ".png")
    )
    script = (
        "import re, sys; from boards.images import read_image\n"
        "peak = lambda: int(re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1])\n"
        "before = peak(); image = read_image(sys.argv[1])\n"
        "print(1024 * (peak() - before) / image.size)"
    )
    assert float(subprocess.check_output([sys.executable, "-c", script, path])) < 1.3
