import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from limen.errors import InputError
from limen.io import encode_png, list_images, read_image, read_images

# Limen itself has only a decoder.
Image.register_save(
    "HEIF", lambda image, file, _: pillow_heif.from_pillow(image).save(file, **image.encoderinfo)
)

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


# What a viewer does to the stored picture, for each EXIF orientation.
UPRIGHT = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: np.rot90,
}
SLOPE = np.add.outer(3 * np.arange(32), 2 * np.arange(64)).astype(np.uint8)


@pytest.mark.parametrize("orientation", UPRIGHT)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {}),
        ("a.tif", {"compression": "tiff_lzw"}),
        ("a.png", {}),
        ("a.webp", {"lossless": True}),
        ("a.jpg", {"quality": 95}),
        ("a.HEIC", {"quality": 95}),
        ("a.avif", {"quality": 95, "speed": 10}),
    ],
)
def test_every_format_is_read_upright(tmp_path, name, options, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(SLOPE).save(tmp_path / name, exif=exif.tobytes(), **options)
    assert list_images(tmp_path) == [name]
    read = read_image(tmp_path / name).astype(int)
    np.testing.assert_allclose(read, UPRIGHT[orientation](SLOPE), atol=4)


@pytest.mark.parametrize(
    ("values", "dtype", "shown"),
    [
        ([0, 128, 252], np.int32, [0, 128, 252]),
        ([0, 32896, 65535], np.int32, [0, 128, 255]),
        ([-0.01, 0.2, 1.02], np.float32, [0, 51, 255]),
        ([0, 51, 256.5], np.float32, [0, 51, 255]),
        ([0, 2**20], np.int32, None),
        ([-1, 1], np.float32, None),
        ([0, 5], np.float32, None),
    ],
)
def test_wide_values_are_scaled_or_refused(tmp_path, values, dtype, shown):
    Image.fromarray(np.array([values], dtype)).save(tmp_path / "a.tif")
    if shown:
        assert read_image(tmp_path / "a.tif").tolist() == [shown]
    else:
        with pytest.raises(InputError, match=r"a\.tif.*does not say which is white"):
            read_image(tmp_path / "a.tif")


def test_white_may_be_zero(tmp_path):
    file = tmp_path / "a.tif"
    Image.fromarray(np.array([[0, 13107, 65535]], np.uint16)).save(file)
    black_is_zero, white_is_zero = (struct.pack("<HHIH", 262, 3, 1, n) for n in (1, 0))
    file.write_bytes(file.read_bytes().replace(black_is_zero, white_is_zero))
    assert read_image(file).tolist() == [[255, 204, 0]]


def display_p3():
    """Return an sRGB profile with the primaries of Display P3, as phones use."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.2920, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        (offset,) = struct.unpack_from(">I", profile, profile.index(tag) + 4)
        struct.pack_into(">3i", profile, offset + 8, *(round(65536 * value) for value in xyz))
    return bytes(profile)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "heic", "avif"])
def test_a_wide_gamut_is_converted_to_srgb(tmp_path, suffix):
    file = tmp_path / f"a.{suffix}"
    Image.new("RGB", (16, 16), (200, 80, 60)).save(file, icc_profile=display_p3())
    # By the matrix from linear P3 to linear sRGB in CSS Color 4.
    np.testing.assert_allclose(read_image(file, mode="colour")[8, 8], [216, 69, 50], atol=3)


def test_a_broken_profile_is_ignored(tmp_path):
    Image.fromarray(RAMP).save(tmp_path / "a.png", icc_profile=b"not a profile")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), RAMP)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_needs_all_its_pixels_but_no_end_marker(tmp_path, options):
    content, file = io.BytesIO(), tmp_path / "a.jpg"
    noise = np.random.default_rng(0).integers(0, 255, (40, 24, 3), np.uint8)
    Image.fromarray(noise).save(content, "JPEG", **options)
    whole = np.asarray(Image.open(content))
    file.write_bytes(content.getvalue()[:-2])
    np.testing.assert_array_equal(read_image(file, mode="colour"), whole)
    data = content.getvalue()
    markers = [at for at in range(500, len(data) - 2) if data[at] == 0xFF]
    for length in [*markers, *range(500, len(data) - 40, 23)]:
        file.write_bytes(data[:length])
        with pytest.raises(InputError):
            read_image(file)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "gif", "bmp", "heic", "avif"])
def test_a_damaged_file_costs_only_itself(tmp_path, suffix):
    Image.fromarray(SLOPE).save(tmp_path / f"good.{suffix}")
    rng = np.random.default_rng(0)
    for number in range(40):
        content = np.fromfile(tmp_path / f"good.{suffix}", np.uint8)
        content[rng.integers(min(len(content), 500), size=2)] ^= np.uint8(1 << number % 8)
        content[: rng.integers(len(content)) if number % 2 else None].tofile(
            tmp_path / f"{number}.{suffix}"
        )
    batch = read_images(tmp_path, list_images(tmp_path), size=(8, 8), jobs=1)
    assert f"good.{suffix}" in batch.names
    assert len(batch.names) + len(batch.unreadable) == 41
    assert batch.unreadable
