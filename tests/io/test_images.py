import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from limen.errors import InputError
from limen.io import encode_png, list_images, read_image, read_images

RAMP = np.arange(12 * 20, dtype=np.uint8).reshape(12, 20)


def test_exif_orientation_is_applied(tmp_path):
    pixels = np.zeros((20, 40), np.uint8)
    pixels[:, :20] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    read = read_image(tmp_path / "a.jpg")
    assert read.shape == (40, 20)
    assert read[:15].min() > 240  # The left edge became the top.
    assert read[25:].max() < 15


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, suffix):
    Image.fromarray(np.array([[0, 257, 32896, 65535]], np.uint16)).save(tmp_path / f"a.{suffix}")
    assert read_image(tmp_path / f"a.{suffix}").tolist() == [[0, 1, 128, 255]]


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm", "bmp", "webp", "PNG"])
def test_lossless_formats_give_the_same_pixels(tmp_path, suffix):
    Image.fromarray(RAMP).save(tmp_path / f"a.{suffix}", lossless=True)
    assert list_images(tmp_path) == [f"a.{suffix}"]
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), RAMP)
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}", mode="colour")[..., 1], RAMP)


def test_system_files_are_ignored_and_subfolders_are_not(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("a.jpg", "sub/b.png", "._a.jpg", ".DS_Store", "Thumbs.db"):
        (tmp_path / name).write_bytes(b"")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert list_images(tmp_path) == ["a.jpg", "sub/b.png"]


def test_what_lies_under_transparency_is_dropped(tmp_path):
    Image.fromarray(np.dstack([RAMP] * 3 + [0 * RAMP])).save(tmp_path / "a.png")
    assert np.ptp(read_image(tmp_path / "a.png", mode="colour")) == 0


def test_damaged_images_are_set_aside_with_their_cause(tmp_path):
    whole = encode_png(np.random.default_rng(0).integers(0, 255, (50, 50), np.uint8))
    for name, content in {"good.png": whole, "cut.png": whole[:900], "text.jpg": b"hi"}.items():
        (tmp_path / name).write_bytes(content)
    batch = read_images(tmp_path, list_images(tmp_path), size=(8, 6))
    assert (batch.names, batch.pixels.shape) == (["good.png"], (1, 8, 6))
    assert "truncated" in batch.unreadable["cut.png"]
    assert "text.jpg: not an image" in batch.unreadable["text.jpg"]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [12_500, 100_000])
def test_the_pixel_limit_is_checked_before_decoding(tmp_path, side):
    png = bytearray(encode_png(RAMP))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "vast.png").write_bytes(png)
    with pytest.raises(InputError, match=r"vast\.png: more than the limit of 150,000,000 pixels"):
        read_image(tmp_path / "vast.png")
