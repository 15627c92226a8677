"""Reading and writing images. Pixels are uint8: (height, width) grey or (height, width, 3) RGB."""

import io
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from limen.arrays import Pixels
from limen.errors import InputError
from limen.io._files import PathLike, existing_file, list_files
from limen.io._jpeg import with_end_marker
from limen.io._tones import as_srgb
from limen.parallel import batched, parallel_map

if sys.version_info < (3, 15):
    from pi_heif import register_heif_opener
else:
    from pillow_heif import register_heif_opener

Mode = Literal["grey", "colour", "native"]

MAX_PIXELS = 150_000_000

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "PPM", "BMP", "GIF", "AVIF", "HEIF")
_SUFFIXES = "jpg jpeg jpe jfif png tif tiff webp pbm pgm ppm pnm bmp gif heic heif hif avif"
IMAGE_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())

register_heif_opener()


@dataclass(frozen=True)
class ImageBatch:
    """The images that could be read, and the cause for each that could not.

    Parameters
    ----------
    names : list of str
        The images that were read, in the order asked for.
    pixels : ndarray of uint8, shape (n_images, height, width) or (n_images, height, width, 3)
        One picture for each of `names`.
    unreadable : dict of str to str
        The cause for each of the others, by name.
    """

    names: list[str]
    pixels: Pixels
    unreadable: dict[str, str]


def list_images(folder: PathLike) -> list[str]:
    """Return the sorted relative names of the images in `folder` and its subfolders.

    Parameters
    ----------
    folder : path-like
        Hidden files and folders in it are ignored. One with no images is refused.

    Returns
    -------
    list of str
        Names with forward slashes.

    Examples
    --------
    >>> list_images("demo/faces/images")[0]
    '000_neutral.png'
    """
    names = list_files(folder, IMAGE_SUFFIXES)
    if not names:
        raise InputError(
            f"{folder}: no images here (JPEG, PNG, HEIC, AVIF, TIFF, WebP, PGM, BMP or GIF)."
        )
    return names


def read_image(
    path: PathLike, *, mode: Mode = "grey", size: tuple[int, int] | None = None
) -> Pixels:
    """Return an image as a viewer shows it: upright, in 8-bit sRGB, on a grey ground.

    Parameters
    ----------
    path : path-like
        The file. Its content tells its format, not its name.
    mode : {"grey", "colour", "native"}
        "native" keeps grey images grey and makes all others RGB.
    size : (int, int), optional
        The (height, width) to stretch it to.

    Returns
    -------
    ndarray of uint8, shape (height, width) or (height, width, 3)

    Examples
    --------
    >>> read_image("demo/faces/images/000_smiling.png", mode="colour", size=(32, 24)).shape
    (32, 24, 3)
    """
    file = existing_file(path)
    try:
        # Given a name, Pillow maps an uncompressed TIFF into memory, and scrambles a turned one.
        with file.open("rb") as stream:
            image = as_srgb(_upright(stream))
            if mode != "native" and image.mode != (wanted := "L" if mode == "grey" else "RGB"):
                image = image.convert(wanted)
            if size is not None and image.size != (size[1], size[0]):
                image = image.resize((size[1], size[0]), Image.Resampling.BILINEAR)
            return np.array(image)
    except Image.DecompressionBombError as error:
        raise InputError(f"{file}: more than the limit of {MAX_PIXELS:,} pixels.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{file}: not an image in a format that Limen reads.") from error
    except Exception as error:  # Decoders raise errors of every kind on damaged files.
        cause = str(error).strip() or type(error).__name__
        raise InputError(f"{file}: the image cannot be read ({cause}).") from error


def _upright(stream: BinaryIO) -> Image.Image:
    image = Image.open(stream, formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    try:
        image.load()
    except OSError:
        stream.seek(0)
        if image.format != "JPEG" or not (whole := with_end_marker(stream.read())):
            raise
        image = Image.open(io.BytesIO(whole), formats=["JPEG"])
    ImageOps.exif_transpose(image, in_place=True)
    return image


def to_pixels(values: NDArray[np.floating]) -> Pixels:
    """Round and clip grey levels to uint8."""
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Stretch an image to (height, width), without aliasing."""
    if pixels.shape[:2] == tuple(size):
        return pixels
    return np.array(Image.fromarray(pixels).resize((size[1], size[0]), Image.Resampling.BILINEAR))


def conform(pixels: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Return an image at `shape`: (height, width) in grey, or (height, width, 3) in RGB."""
    sized = Image.fromarray(resize(pixels, (shape[0], shape[1])))
    return np.asarray(sized.convert("RGB" if len(shape) == 3 else "L"))


def read_images(
    folder: PathLike,
    names: Sequence[str],
    *,
    size: tuple[int, int],
    mode: Literal["grey", "colour"] = "grey",
    jobs: int | None = None,
) -> ImageBatch:
    """Read the named images at one (height, width), setting aside those that are damaged.

    Parameters
    ----------
    folder : path-like
        Where the images are.
    names : sequence of str
        Paths under `folder`, such as those from `list_images`.
    size : (int, int)
        The (height, width) to stretch each to.
    mode : {"grey", "colour"}
        Whether the pictures have a last axis of red, green and blue.
    jobs : int, optional
        Threads to use; every core by default.

    Returns
    -------
    ImageBatch

    Examples
    --------
    >>> batch = read_images("demo/faces/images", ["000_smiling.png", "lost.png"], size=(8, 8))
    >>> batch.pixels.shape, list(batch.unreadable)
    ((1, 8, 8), ['lost.png'])
    """
    pixels = np.empty((len(names), *size, *([3] if mode == "colour" else [])), dtype=np.uint8)
    read: list[str] = []
    unreadable: dict[str, str] = {}
    batches = list(batched(names, 128))
    reader = partial(_read_batch, Path(folder), mode, size)
    results = parallel_map(reader, batches, jobs=jobs, description="Reading images", threads=True)
    for images, batch in zip(results, batches, strict=True):
        for name, image in zip(batch, images, strict=True):
            if isinstance(image, str):
                unreadable[name] = image
            else:
                pixels[len(read)] = image
                read.append(name)
    return ImageBatch(read, pixels[: len(read)], unreadable)


def _read_batch(
    folder: Path, mode: Mode, size: tuple[int, int], names: list[str]
) -> list[Pixels | str]:
    images: list[Pixels | str] = []
    for name in names:
        try:
            images.append(read_image(folder / name, mode=mode, size=size))
        except InputError as error:
            images.append(str(error))
    return images


def encode_png(pixels: Pixels, *, compression: int = 3) -> bytes:
    """Return a PNG with no metadata.

    `compression` runs from 0 to 9. At 0 the length depends on the shape alone.
    """
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=compression)
    return buffer.getvalue()


def write_image(path: PathLike, pixels: Pixels, *, compression: int = 3) -> None:
    """Write `encode_png(pixels)` to `path`, making its folder if need be."""
    file = Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(encode_png(pixels, compression=compression))
