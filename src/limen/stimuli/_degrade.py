"""Graded degradations. Each keeps the image's size and colour, and fills gaps with its mean."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from limen.arrays import Pixels
from limen.errors import InputError
from limen.io import resize, to_pixels
from limen.stimuli._occluders import grow_thicket

Rng = np.random.Generator

_MAX_JPEG_SIDE = 65500


def _mean(image: Pixels) -> np.ndarray:
    return np.asarray(image.mean(axis=(0, 1)))


def _blur(image: Pixels, sigma: float, rng: Rng) -> Pixels:
    if sigma == 0:
        return image
    return to_pixels(np.asarray(cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma), "f"))


def _noise(image: Pixels, spread: float, rng: Rng) -> Pixels:
    noise = rng.standard_normal(image.shape[:2], dtype=np.float32) * (255 * spread)
    return to_pixels(image + (noise if image.ndim == 2 else noise[..., None]))


def _contrast(image: Pixels, share: float, rng: Rng) -> Pixels:
    return to_pixels(_mean(image) + share * (image - _mean(image)))


def _occlusion(image: Pixels, visible: float, rng: Rng) -> Pixels:
    thicket = grow_thicket(0).view(image.shape[:2], rng)
    covered = thicket.cover(np.ones(image.shape[:2], bool), visible)
    occluded, bark = image.copy(), to_pixels(100 + 70 * thicket.shade[covered])
    occluded[covered] = bark if image.ndim == 2 else bark[:, None]
    return occluded


def _rotation(image: Pixels, degrees: float, rng: Rng) -> Pixels:
    """Every angle is seen through the same round window, so that corners do not give it away."""
    height, width = image.shape[:2]
    centre = (width - 1) / 2, (height - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, -degrees, 1)
    turned = cv2.warpAffine(
        image, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    radius = np.hypot(np.arange(width) - centre[0], np.arange(height)[:, None] - centre[1])
    turned[radius > min(height, width) / 2] = to_pixels(_mean(image))
    return np.asarray(turned, dtype=np.uint8)


def _scale(image: Pixels, share: float, rng: Rng) -> Pixels:
    height, width = (max(1, round(share * side)) for side in image.shape[:2])
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    canvas = np.full_like(image, to_pixels(_mean(image)))
    canvas[top : top + height, left : left + width] = resize(image, (height, width))
    return canvas


def _inversion(image: Pixels, inverted: float, rng: Rng) -> Pixels:
    return image[::-1].copy() if inverted else image


def _jpeg(image: Pixels, quality: float, rng: Rng) -> Pixels:
    if max(image.shape) > _MAX_JPEG_SIDE:
        raise InputError(f"JPEG cannot hold a side of more than {_MAX_JPEG_SIDE:,} px.")
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "JPEG", quality=int(quality))
    return np.array(Image.open(buffer))


@dataclass(frozen=True)
class Degradation:
    """What a level means, the usual ones, and the range that is allowed."""

    apply: Callable[[Pixels, float, Rng], Pixels]
    meaning: str
    levels: tuple[float, ...]
    limits: tuple[float, float]
    whole: bool = False

    def check(self, level: float) -> None:
        low, high = self.limits
        if not low <= level <= high or (self.whole and level != round(level)):
            raise InputError(
                f"The level is the {self.meaning}: a {'whole ' if self.whole else ''}number "
                f"from {low:g} to {high:g}, not {level:g}."
            )


DEGRADATIONS = {
    "blur": Degradation(_blur, "Gaussian's σ in pixels", (0, 1, 2, 4, 8, 16), (0, 200)),
    "noise": Degradation(
        _noise, "noise's σ as a share of the grey range", (0, 0.05, 0.1, 0.2, 0.4, 0.8), (0, 10)
    ),
    "contrast": Degradation(_contrast, "share of contrast kept", (0.01, 0.03, 0.1, 0.3, 1), (0, 1)),
    "occlusion": Degradation(_occlusion, "visible fraction", (0.1, 0.2, 0.4, 0.6, 0.8, 1), (0, 1)),
    "rotation": Degradation(
        _rotation, "clockwise angle in degrees", (0, 30, 60, 90, 135, 180), (-360, 360)
    ),
    "scale": Degradation(
        _scale, "share of the size kept", (0.0625, 0.125, 0.25, 0.5, 1), (0.001, 1)
    ),
    "inversion": Degradation(_inversion, "state, 1 for upside down", (0, 1), (0, 1), whole=True),
    "jpeg": Degradation(_jpeg, "JPEG quality", (1, 3, 10, 30, 90), (1, 100), whole=True),
}


def degradation(kind: str) -> Degradation:
    """Return the degradation with this name."""
    if kind not in DEGRADATIONS:
        raise InputError(
            f"No degradation is named '{kind}'. Choose from: {', '.join(DEGRADATIONS)}."
        )
    return DEGRADATIONS[kind]


def degrade(image: Pixels, kind: str, level: float, *, seed: int = 0) -> Pixels:
    """Return a grey or RGB image, degraded to `level`.

    Parameters
    ----------
    image : ndarray of uint8, shape (height, width) or (height, width, 3)
        The picture.
    kind : str
        One of blur, noise, contrast, occlusion, rotation, scale, inversion and jpeg.
    level : float
        For those in turn: σ in pixels; σ as a share of the grey range; the share of contrast
        kept; the share left visible; clockwise degrees; the share of the size kept; 1 for
        upside down; and the quality.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    ndarray of uint8

    Examples
    --------
    >>> import numpy as np
    >>> degrade(np.array([[0], [9]], np.uint8), "inversion", 1).ravel().tolist()
    [9, 0]
    """
    chosen = degradation(kind)
    chosen.check(level)
    return chosen.apply(image, level, np.random.default_rng(seed))
